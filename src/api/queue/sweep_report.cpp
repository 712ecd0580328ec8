// A sweep's results, as rows and as CSV.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "api/queue/combinations.h"
#include "jobs/queue/entries.h"
#include "jobs/queue/take_up.h"
#include "jobs/store/metrics.h"
#include "jobs/store/store.h"
#include "request/request.h"

namespace spikefit {
namespace {

using Row = SweepReport::Row;
using Spread = SweepReport::Spread;

constexpr std::array kFigures = {
    std::pair{"train_loss", &Row::train_loss}, std::pair{"validation_loss", &Row::validation_loss},
    std::pair{"bits_per_byte", &Row::bits_per_byte}, std::pair{"firing_rate", &Row::firing_rate},
    std::pair{"tokens_per_second", &Row::tokens_per_second}};

// A row, while its runs are being gathered.
struct Group {
  Row row;
  jobs::Record first;
  std::array<std::vector<double>, kFigures.size()> values;
};

std::optional<Spread> spread_of(const std::vector<double>& values) {
  if (values.empty()) return {};
  const auto count = static_cast<double>(values.size());
  Spread spread{std::reduce(values.begin(), values.end()) / count};
  double squares = 0;
  for (const double value : values) squares += (value - spread.mean) * (value - spread.mean);
  if (values.size() > 1) spread.deviation = std::sqrt(squares / (count - 1));
  return spread;
}

// The mean of the layers' rates in the job's last step.
std::optional<double> firing_rate_of(jobs::Database& store, const Job& job) {
  std::optional<double> rate;
  jobs::read_metrics(store, job.job_id, job.step - 1, job.step, 1, [&](const jobs::Metric& metric) {
    if (const auto spread = spread_of({metric.firing_rates.begin(), metric.firing_rates.end()})) rate = spread->mean;
  });
  return rate;
}

void add_job(jobs::Database& store, const Job& job, Group& group) {
  Row& row = group.row;
  row.job_ids.push_back(job.job_id);
  ++(job.state == JobState::completed ? row.runs : job.ended() ? row.stopped : row.live);
  if (job.state != JobState::completed) return;
  const std::array<std::optional<double>, kFigures.size()> figures = {
      job.train_loss, job.validation_loss, job.bits_per_byte, firing_rate_of(store, job), job.tokens_per_second};
  for (size_t index = 0; index < figures.size(); ++index) {
    if (figures.at(index)) group.values.at(index).push_back(*figures.at(index));
  }
}

// The varied fields, and any others that differ because the sweep was added again with another request.
std::vector<std::string> telling_fields(const std::vector<Group>& groups, std::vector<std::string> fields) {
  std::vector<Request> requests;
  for (const Group& group : groups) {
    // These two merely follow from other fields, unless they were given.
    Request& request = requests.emplace_back(group.row.request);
    if (request.micro_batch_size == request.batch_size) request.micro_batch_size.reset();
    if (request.steps && request.warmup_steps == default_warmup_steps(*request.steps)) request.warmup_steps.reset();
  }
  std::ranges::move(api::differing_fields(requests), std::back_inserter(fields));
  std::set<std::string> seen = {"seed"};
  std::erase_if(fields,
                [&](const std::string& name) { return find_field(name) == nullptr || !seen.insert(name).second; });
  return fields;
}

// Losses can be compared only on the same text. With other tokenizers, only bits per byte can be.
void mark_best(const std::vector<Group>& groups, SweepReport& report) {
  std::set<std::tuple<std::string, double, int64_t>> texts;
  std::set<std::string> tokenizers;
  std::vector<Row*> finished;
  for (size_t index = 0; index < groups.size(); ++index) {
    if (report.rows[index].runs == 0) continue;
    finished.push_back(&report.rows[index]);
    const jobs::Record& record = groups[index].first;
    const Request& request = record.job.request;
    texts.emplace(request.validation_dataset.value_or(record.dataset_id),
                  request.validation_dataset ? 1 : request.validation_fraction, request.eval_tokens);
    tokenizers.insert(record.tokenizer_digest.empty() ? request.tokenizer : record.tokenizer_digest);
  }
  const bool by_loss = tokenizers.size() == 1;
  const auto figure = by_loss ? &Row::validation_loss : &Row::bits_per_byte;
  if (texts.size() != 1 || !std::ranges::all_of(finished, [&](Row* row) { return (row->*figure).has_value(); })) return;
  std::ranges::min(finished, {}, [&](Row* row) { return (row->*figure)->mean; })->best = true;
  report.best_by = by_loss ? "validation_loss" : "bits_per_byte";
}

// A spreadsheet runs a cell that starts as a formula does, even in quotes. An apostrophe makes it text.
std::string csv_text(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != std::string::npos && std::string_view("=+-@\t\r").find(text[first]) != text.npos;
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace

SweepReport find_sweep(const std::string& name) {
  jobs::try_take_up_queue();
  jobs::Database store;
  jobs::require_sweep(store, name);
  const std::vector<jobs::Entry> entries = jobs::entries_of_sweep(store, name);
  std::map<std::string, Job> started;
  for (const jobs::Record& record : jobs::list_jobs(store, {.sweep = name}, -1, 0)) {
    started[record.job.job_id] = record.job;
  }

  std::vector<Group> groups;
  std::map<std::string, size_t> group_of;
  std::vector<std::string> varied;
  for (const jobs::Entry& entry : entries) {
    const std::optional<jobs::Record> record = jobs::readable_record_of(store, entry);
    if (!record) continue;
    const auto [found, is_new] = group_of.try_emplace(api::identity_without_seed(*record), groups.size());
    if (is_new) groups.push_back({.row = {.request = record->job.request}, .first = *record});
    varied.insert(varied.end(), entry.varied.begin(), entry.varied.end());
    Group& group = groups[found->second];
    if (!entry.job_id) {
      ++group.row.waiting;
    } else if (started.contains(*entry.job_id)) {
      add_job(store, started[*entry.job_id], group);
    }
  }

  SweepReport report{name};
  const std::vector<std::string> fields = telling_fields(groups, std::move(varied));
  for (const Group& group : groups) {
    Row& row = report.rows.emplace_back(group.row);
    for (const std::string& field : fields) row.settings.emplace_back(field, api::spelled(row.request, field));
    for (size_t index = 0; index < kFigures.size(); ++index) {
      row.*kFigures.at(index).second = spread_of(group.values.at(index));
    }
  }
  mark_best(groups, report);
  return report;
}

std::string to_csv(const SweepReport& report) {
  std::string csv = "sweep";
  if (!report.rows.empty()) {
    for (const auto& [field, value] : report.rows.front().settings) csv += ',' + field;
  }
  csv += ",runs,waiting,live,stopped";
  for (const auto& [name, member] : kFigures) csv += fmt::format(",{0}_mean,{0}_std", name);
  csv += ",best\n";
  for (const Row& row : report.rows) {
    csv += csv_text(report.name);
    for (const auto& [name, value] : row.settings) {
      const Field* field = find_field(name);
      csv += ',' + (field == nullptr || field->type == FieldType::text ? csv_text(value) : value);
    }
    csv += fmt::format(",{},{},{},{}", row.runs, row.waiting, row.live, row.stopped);
    for (const auto& [name, member] : kFigures) {
      const std::optional<Spread>& spread = row.*member;
      csv += fmt::format(",{},{}", spread ? fmt::to_string(spread->mean) : "",
                         spread && spread->deviation ? fmt::to_string(*spread->deviation) : "");
    }
    csv += fmt::format(",{}\n", row.best);
  }
  return csv;
}

}  // namespace spikefit
