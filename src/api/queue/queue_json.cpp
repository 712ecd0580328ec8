#include "api/queue/queue_json.h"

#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/local.h"
#include "api/options.h"
#include "base/error.h"
#include "jobs/store/store.h"
#include "request/request.h"
#include "request/values.h"

namespace spikefit {
namespace {

[[noreturn]] void refuse_sweep(const std::string& field) {
  fail_field(field, "bad_sweep_body",
             "A sweep is an object with a name, an optional request, and vary, which maps fields to lists of numbers "
             "or strings.");
}

Json typed_settings(const SweepReport::Row& row) {
  Json settings = Json::object();
  for (const auto& [field, value] : row.settings) settings[field] = get_field(row.request, *find_field(field));
  return settings;
}

std::optional<std::string> waiting_for_text(const QueueEntry& entry) {
  return entry.waiting_for ? std::optional(entry.waiting_for->text) : std::nullopt;
}

}  // namespace

Sweep api::read_sweep(const Json& body) {
  if (!body.is_object() || !body.value("name", Json()).is_string()) refuse_sweep("name");
  for (const auto& [key, value] : body.items()) {
    if (key != "name" && ((key != "request" && key != "vary") || !value.is_object())) refuse_sweep(key);
  }
  Sweep sweep{.name = body["name"]};
  // The common request need only be valid with the varied fields in it.
  Json first_values = Json::object();
  const Json vary = body.value("vary", Json::object());
  for (const auto& [field, values] : vary.items()) {
    if (!values.is_array()) refuse_sweep("vary");
    Sweep::Variation& variation = sweep.vary.emplace_back(Sweep::Variation{field});
    for (const Json& value : values) {
      if (!value.is_string() && !value.is_number()) refuse_sweep("vary");
      variation.values.push_back(value.is_string() ? value.get<std::string>() : dump_json(value));
    }
    if (!values.empty()) first_values[field] = variation.values.front();
  }
  sweep.request = read_request(overlay(body.value("request", Json::object()), first_values));
  return sweep;
}

JobState api::job_state_named(const std::string& name) {
  const Field field{.name = "state", .type = FieldType::choice, .choices = describe(wire::Of<JobState>()).values};
  return wire::read<JobState>(parse_value(field, name));
}

Json api::jobs(const Page& page, const JobFilter& filter) {
  check_page(page);
  spikefit::jobs::Database store;
  JobList list{{}, spikefit::jobs::count_jobs(store, filter), page.limit, page.offset};
  for (auto& record : spikefit::jobs::list_jobs(store, filter, page.limit, page.offset)) {
    list.jobs.push_back(std::move(record.job));
  }
  return wire::write(list);
}

namespace wire {

Json sweep_schema(Json& named) {
  return reference(named, "Sweep", [&] {
    Json sweep = parse_json(R"({
      "type": "object", "description": "One run for each combination of the values in `vary`",
      "properties": {
        "name": {"type": "string", "maxLength": 200, "pattern": "^[^/\\x00-\\x1f\\x7f]+$"},
        "vary": {"type": "object", "minProperties": 1,
                 "additionalProperties": {"type": "array", "minItems": 1, "items": {"type": ["number", "string"]}}}},
      "required": ["name", "vary"], "additionalProperties": false})",
                            "The schema of a sweep");
    sweep["properties"]["request"] = schema<Request>(named);
    return sweep;
  });
}

// clang-format off
const Object<QueueEntry>& describe(Of<QueueEntry>) {
  static const Object<QueueEntry> object{"QueueEntry", "A request that waits for its turn, or that has become a job", {
    {"entry_id", &QueueEntry::entry_id},
    {"position", &QueueEntry::position},
    {"request", &QueueEntry::request},
    {"waiting_for", waiting_for_text},
    {"waiting_for_message", &QueueEntry::waiting_for},
    {"job_id", &QueueEntry::job_id},
    {"expected_start", &QueueEntry::expected_start, KeyKind::time},
    {"sweep", &QueueEntry::sweep},
    {"parallel", &QueueEntry::parallel},
    {"added_at", &QueueEntry::added_at, KeyKind::time},
  }};
  return object;
}

const Object<Queue::Waiter>& describe(Of<Queue::Waiter>) {
  static const Object<Queue::Waiter> object{"Waiter", "Another home's queue, or a launch, that waits for a device", {
    {"device", &Queue::Waiter::device},
    {"account", &Queue::Waiter::account},
    {"since", &Queue::Waiter::since, KeyKind::time},
  }};
  return object;
}

const Object<Queue>& describe(Of<Queue>) {
  static const Object<Queue> object{"Queue", "The entries that wait or whose job is live, in the order of arrival", {
    {"entries", &Queue::entries},
    {"others", &Queue::others},
  }};
  return object;
}

const Object<AddedSweep>& describe(Of<AddedSweep>) {
  static const Object<AddedSweep> object{"AddedSweep", "A sweep, with the entries that were missing and are now queued", {
    {"name", &AddedSweep::name},
    {"combinations", &AddedSweep::combinations},
    {"entry_ids", &AddedSweep::entry_ids},
  }};
  return object;
}

const Object<SweepReport::Spread>& describe(Of<SweepReport::Spread>) {
  static const Object<SweepReport::Spread> object{"Spread", "A mean over seeds, and the sample standard deviation", {
    {"mean", &SweepReport::Spread::mean},
    {"std", &SweepReport::Spread::deviation},
  }};
  return object;
}

const Object<SweepReport::Row>& describe(Of<SweepReport::Row>) {
  using Row = SweepReport::Row;
  static const Object<Row> object{"SweepRow", "The runs that differ only in their seed. `runs` counts the completed", {
    {"settings", typed_settings},
    {"runs", &Row::runs},
    {"waiting", &Row::waiting},
    {"live", &Row::live},
    {"stopped", &Row::stopped},
    {"train_loss", &Row::train_loss},
    {"validation_loss", &Row::validation_loss},
    {"bits_per_byte", &Row::bits_per_byte},
    {"firing_rate", &Row::firing_rate},
    {"tokens_per_second", &Row::tokens_per_second},
    {"best", &Row::best},
    {"job_ids", &Row::job_ids},
  }};
  return object;
}

const Object<SweepReport>& describe(Of<SweepReport>) {
  static const Object<SweepReport> object{"SweepReport", "A sweep's results so far", {
    {"name", &SweepReport::name},
    {"rows", &SweepReport::rows},
    {"best_by", &SweepReport::best_by},
  }};
  return object;
}

const Object<SweepSummary>& describe(Of<SweepSummary>) {
  static const Object<SweepSummary> object{"SweepSummary", "A sweep, and how many of its entries still wait", {
    {"name", &SweepSummary::name},
    {"entries", &SweepSummary::entries},
    {"waiting", &SweepSummary::waiting},
  }};
  return object;
}

const Object<api::SweepList>& describe(Of<api::SweepList>) {
  static const Object<api::SweepList> object{"Sweeps", "The sweeps, newest first", {
    {"sweeps", &api::SweepList::sweeps},
  }};
  return object;
}

const Object<api::RemovedSweep>& describe(Of<api::RemovedSweep>) {
  static const Object<api::RemovedSweep> object{"RemovedSweep", "How many waiting entries of a sweep were removed", {
    {"name", &api::RemovedSweep::name},
    {"removed", &api::RemovedSweep::removed},
  }};
  return object;
}

const Object<api::SlurmArray>& describe(Of<api::SlurmArray>) {
  static const Object<api::SlurmArray> object{"SlurmArray", "A script for sbatch", {
    {"script", &api::SlurmArray::script},
  }};
  return object;
}
// clang-format on

}  // namespace wire
}  // namespace spikefit
