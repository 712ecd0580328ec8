// The SDK's functions that add, list and remove sweeps.
#include <SQLiteCpp/Column.h>
#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "api/queue/combinations.h"
#include "base/error.h"
#include "jobs/locks.h"
#include "jobs/queue/queue.h"
#include "request/request.h"

namespace spikefit {
namespace {

using Identity = std::pair<std::string, int64_t>;

Identity identity_of(const jobs::Record& record) {
  return {api::identity_without_seed(record), record.job.request.seed};
}

jobs::NewEntry prepare_run(const Sweep& sweep, const Request& request, const QueueOptions& options) try {
  jobs::NewEntry prepared = jobs::prepare_entry(request, options);
  prepared.entry.sweep = sweep.name;
  for (const Sweep::Variation& variation : sweep.vary) prepared.entry.varied.push_back(variation.field);
  return prepared;
} catch (const DoesNotFit& refusal) {
  std::string settings;
  for (const Sweep::Variation& variation : sweep.vary) {
    settings +=
        fmt::format("{}{}={}", settings.empty() ? "" : " ", variation.field, api::spelled(request, variation.field));
  }
  throw DoesNotFit(
      message("run_never_fits", "No device could hold the run with {settings} even if empty, so nothing was queued.",
              settings),
      request, refusal.capacity());
}

std::vector<jobs::NewEntry> prepare_runs(const Sweep& sweep, const std::vector<Request>& requests,
                                         QueueOptions options) {
  options.train.on_note = [tell = options.train.on_note, told = std::set<std::string>()](const Message& note) mutable {
    if (tell && told.insert(note.text).second) tell(note);
  };
  // The seed plays no part in the checks, so runs that differ in nothing else are checked once.
  std::map<std::string, jobs::NewEntry> checked;
  std::vector<jobs::NewEntry> runs;
  for (const Request& request : requests) {
    Json fields = to_json(request);
    fields.erase("seed");
    const auto [found, is_new] = checked.try_emplace(dump_json(fields));
    if (is_new) found->second = prepare_run(sweep, request, options);
    runs.emplace_back(found->second).record.job.request.seed = request.seed;
  }
  return runs;
}

}  // namespace

AddedSweep add_sweep(const Sweep& sweep, const QueueOptions& options) {
  const std::vector<Request> requests = api::combinations(sweep, options.train);
  const Descriptor lease = jobs::lease_home();
  std::vector<jobs::NewEntry> runs = prepare_runs(sweep, requests, options);
  jobs::Database store(jobs::Database::IfMissing::create);
  const auto missing_runs = [&] {
    std::set<Identity> present;
    for (const jobs::Entry& entry : jobs::entries_of_sweep(store, sweep.name)) {
      if (const auto record = jobs::readable_record_of(store, entry)) present.insert(identity_of(*record));
    }
    std::erase_if(runs, [&](const jobs::NewEntry& run) { return present.contains(identity_of(run.record)); });
    return std::move(runs);
  };
  AddedSweep added{sweep.name, std::ssize(requests)};
  for (const jobs::Entry& entry : jobs::add_entries(store, missing_runs)) added.entry_ids.push_back(entry.entry_id);
  return added;
}

std::vector<SweepSummary> list_sweeps() {
  std::vector<SweepSummary> sweeps;
  jobs::Database().run(
      "SELECT sweep, count(*), count(*) - count(job_id) FROM queue WHERE sweep IS NOT NULL GROUP BY sweep "
      "ORDER BY max(ticket) DESC",
      {}, [&](const jobs::Database::Row& row) {
        sweeps.push_back({row.getColumn(0).getString(), row.getColumn(1).getInt64(), row.getColumn(2).getInt64()});
      });
  return sweeps;
}

int64_t remove_sweep(const std::string& name) {
  jobs::Database store;
  int64_t removed = 0;
  store.transaction([&] {
    jobs::require_sweep(store, name);
    store.run("DELETE FROM queue WHERE sweep = ? AND job_id IS NULL", {name});
    removed = store.number("SELECT changes()");
  });
  return removed;
}

}  // namespace spikefit
