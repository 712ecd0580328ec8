// The `queue` and `sweep` commands.
#include "jobs/queue/queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/queue/queue_json.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/terminal.h"
#include "jobs/worker/systemd.h"
#include "request/fields.h"

namespace spikefit::cli {
namespace {

template <typename T>
int show(const Arguments& arguments, const T& value, const std::function<std::string()>& in_words) {
  arguments.json() ? print_json(wire::write(value)) : print(in_words());
  return kDone;
}

QueueOptions queue_options(const Arguments& arguments) {
  return {train_options_from(arguments, {}),
          arguments.whole_number("--parallel", 1, jobs::kMaxParallel).value_or(QueueOptions().parallel)};
}

void warn_of_logout() {
  if (const auto note = jobs::logout_warning()) warn(note->text);
}

std::string starts_in(const QueueEntry& entry) {
  if (!entry.expected_start) return "-";
  const int64_t seconds = *entry.expected_start - jobs::now();
  return seconds <= 0 ? "now" : "in " + duration(static_cast<double>(seconds));
}

std::string status_of(const QueueEntry& entry) {
  return entry.job_id ? "Started as " + *entry.job_id + '.' : entry.waiting_for->text;
}

std::string queue_table(const Queue& queue) {
  std::vector<Row> rows = {{"POSITION", "ENTRY", "NAME", "STARTS", "STATUS"}};
  for (const QueueEntry& entry : queue.entries) {
    rows.push_back({entry.position ? std::to_string(*entry.position) : "-", entry.entry_id,
                    entry.request.name.value_or("-"), starts_in(entry), status_of(entry)});
  }
  std::string text = queue.entries.empty() ? "The queue is empty.\n" : table(std::move(rows));
  if (queue.others.empty()) return text;
  std::vector<Row> others = {{"DEVICE", "ACCOUNT", "SINCE"}};
  for (const Queue::Waiter& other : queue.others) {
    others.push_back({other.device, other.account, jobs::iso_time(other.since)});
  }
  return text + "\nOther queues and launches that wait:\n" + table(std::move(others));
}

int run_add(const Arguments& arguments) {
  const Request request = request_from(arguments);
  const QueueEntry entry = enqueue(request, queue_options(arguments));
  warn_of_logout();
  return show(arguments, entry,
              [&] { return fmt::format("Queued {}. {}\n", entry.entry_id, inert(status_of(entry))); });
}

int run_list_queue(const Arguments& arguments) {
  const Queue queue = list_queue();
  return show(arguments, queue, [&] { return queue_table(queue); });
}

int run_show_entry(const Arguments& arguments) {
  return answer(arguments, wire::write(find_entry(arguments.operands[0])), [](const Json& entry) {
    Json shown = entry;
    shown.erase("waiting_for_message");
    return listing(shown);
  });
}

int run_remove(const Arguments& arguments) {
  return delete_each(arguments, [](const std::string& entry_id) {
    remove_entry(entry_id);
    return Json();
  });
}

Sweep::Variation variation_in(const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) {
    fail_field("vary", "vary_needs_values", "--vary takes FIELD=A,B, not {value:.60}.", text);
  }
  Sweep::Variation variation{field_name("--" + text.substr(0, equals))};
  for (size_t at = equals; at != std::string::npos;) {
    const size_t start = at + 1;
    at = text.find(',', start);
    variation.values.push_back(text.substr(start, at == std::string::npos ? at : at - start));
  }
  return variation;
}

Sweep sweep_from(Arguments arguments) {
  Sweep sweep{.name = arguments.get("--name").value_or("")};
  for (const std::string& text : arguments.all("--vary")) {
    const Sweep::Variation& variation = sweep.vary.emplace_back(variation_in(text));
    // The common request need only be valid with the varied fields in it.
    if (const Field* field = find_field(variation.field)) arguments.flags[field->flag()] = variation.values.front();
  }
  sweep.request = request_from(arguments);
  return sweep;
}

int run_add_sweep(const Arguments& arguments) {
  if (arguments.has("--slurm")) {
    // The script is all that may go to stdout.
    Arguments quiet = arguments;
    quiet.flags.try_emplace("--json");
    const api::SlurmArray array{slurm_array(sweep_from(quiet), queue_options(quiet).train)};
    return show(arguments, array, [&] { return array.script; });
  }
  const Sweep sweep = sweep_from(arguments);
  const AddedSweep added = add_sweep(sweep, queue_options(arguments));
  warn_of_logout();
  return show(arguments, added, [&] {
    const int64_t queued = std::ssize(added.entry_ids);
    return fmt::format("Queued {} of the {} runs of {}{}.\n", queued, added.combinations, inert(added.name),
                       queued < added.combinations ? "; it has the others already" : "");
  });
}

std::string figure(const std::optional<SweepReport::Spread>& spread, int decimals) {
  if (!spread) return "-";
  return fmt::format("{:.{}f}", spread->mean, decimals) +
         (spread->deviation ? fmt::format(" ± {:.{}f}", *spread->deviation, decimals) : "");
}

std::string sweep_table(const SweepReport& report) {
  std::vector<Row> rows = {
      {"", "SETTINGS", "RUNS", "LOSS", "VALIDATION", "BITS/BYTE", "FIRING", "TOKENS/S", "NOT COUNTED"}};
  for (const SweepReport::Row& row : report.rows) {
    std::string settings;
    for (const auto& [field, value] : row.settings) settings += fmt::format("{}={} ", field, value);
    std::string others;
    for (const auto& [count, word] :
         {std::pair{row.waiting, "waiting"}, {row.live, "live"}, {row.stopped, "stopped"}}) {
      if (count > 0) others += fmt::format("{}{} {}", others.empty() ? "" : ", ", count, word);
    }
    rows.push_back({row.best ? "*" : "", settings, std::to_string(row.runs), figure(row.train_loss, 4),
                    figure(row.validation_loss, 4), figure(row.bits_per_byte, 3), figure(row.firing_rate, 3),
                    figure(row.tokens_per_second, 0), others});
  }
  std::string text = table(std::move(rows)) + "\nEach figure is the completed runs' mean ± standard deviation.\n";
  if (report.best_by) return text + fmt::format("* has the lowest {}.\n", *report.best_by);
  if (std::ranges::all_of(report.rows, [](const SweepReport::Row& row) { return row.runs == 0; })) return text;
  return text + "No row is marked as the best, because their validations cannot be compared.\n";
}

int run_show_sweep(const Arguments& arguments) {
  if (arguments.has("--csv") && arguments.json()) {
    fail(ErrorKind::invalid_request, "csv_and_json", "Give --csv or --json, not both.");
  }
  const SweepReport report = find_sweep(arguments.operands[0]);
  return show(arguments, report, [&] { return arguments.has("--csv") ? to_csv(report) : sweep_table(report); });
}

int run_list_sweeps(const Arguments& arguments) {
  const api::SweepList list{list_sweeps()};
  std::vector<Row> rows = {{"SWEEP", "RUNS", "WAITING"}};
  for (const SweepSummary& sweep : list.sweeps) {
    rows.push_back({sweep.name, std::to_string(sweep.entries), std::to_string(sweep.waiting)});
  }
  return show(arguments, list, [&] { return list.sweeps.empty() ? "There are no sweeps.\n" : table(rows); });
}

int run_remove_sweep(const Arguments& arguments) {
  const api::RemovedSweep sweep{arguments.operands[0], remove_sweep(arguments.operands[0])};
  return show(arguments, sweep, [&] {
    return fmt::format("Waiting entries removed from {}: {}. Its jobs stay.\n", inert(sweep.name), sweep.removed);
  });
}

}  // namespace

std::vector<Command> queue_commands() {
  const std::vector<Flag> out = {{"--out", "DIR", "Also write the model folder here; it must be missing or empty"}};
  const std::vector<Flag> sweep = {{"--vary", "FIELD=A,B", "Run each of these values of a field. It may repeat"},
                                   {"--slurm", "", "Print a job array for sbatch, and queue nothing"}};
  const std::vector<Flag> run =
      std::vector<Flag>{{"--parallel", "N", "Let this many of your queued jobs share a device (default: 1)"}} +
      text_flags() + std::vector{validation_flag()} + request_flags();
  const std::vector<Flag> csv = {{"--csv", "", "Print the rows as CSV"}};
  return {
      {"queue list", "", "List the entries that wait or run", 0, 0, {}, run_list_queue},
      {"queue add", "[FILE or DIR...]", "Check a request, and train it when its turn comes", 0, kAnyNumber, out + run,
       run_add},
      {"queue show", "ENTRY_ID", "Show an entry and its exact request", 1, 1, {}, run_show_entry},
      {"queue remove", "ENTRY_ID...", "Remove entries that still wait", 1, kAnyNumber, {}, run_remove},
      {"sweep list", "", "List sweeps", 0, 0, {}, run_list_sweeps},
      {"sweep add", "[FILE or DIR...]", "Queue each combination of some fields' values, under a --name", 0, kAnyNumber,
       sweep + run, run_add_sweep},
      {"sweep show", "SWEEP", "Show each combination's mean and spread over seeds", 1, 1, csv, run_show_sweep},
      {"sweep remove", "SWEEP", "Remove a sweep's entries that still wait", 1, 1, {}, run_remove_sweep},
  };
}

}  // namespace spikefit::cli
