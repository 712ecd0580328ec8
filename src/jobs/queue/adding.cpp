// Checks and stores new entries.
#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/spelling.h"
#include "jobs/home.h"
#include "jobs/launch/launch.h"
#include "jobs/locks.h"
#include "jobs/queue/line.h"
#include "jobs/queue/queue.h"
#include "jobs/queue/take_up.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

// Sets the entry's devices to those that could hold the request if they were empty, and returns the report for one.
Capacity choose_devices(const Request& given, const CapacityQuery& query, Entry& entry) {
  const Device device = *query.request.device;
  std::optional<Capacity> possible;
  std::optional<Capacity> largest;
  for (const Memory& memory : candidate_devices(query.request)) {
    // The runner may see other cards than this process does, so an entry has to name its own.
    if (device == Device::cuda && !memory.gpu_uuid) {
      fail(ErrorKind::cuda_unavailable, "no_card_to_wait_for", "There is no card to wait for: {cause}",
           memory.reason.value_or(Message()));
    }
    const Capacity report = assess(query, memory);
    if (!largest || report.total_mb > largest->total_mb) largest = report;
    if (report.checked && report.required_mb > report.total_mb) continue;
    entry.devices.push_back(lock_name(device, memory));
    if (!possible) possible = report;
  }
  if (!possible) {
    throw DoesNotFit(message("never_fits", "No device could hold this request even if empty, so it was not queued."),
                     given, largest.value_or(Capacity()));
  }
  std::ranges::sort(entry.devices);
  return *possible;
}

// Deleting a dataset or a model takes a transaction too, so what is found here stays until the entry pins it.
void require_inputs(Database& store, const std::vector<NewEntry>& entries) {
  std::set<std::string> datasets;
  std::set<std::string> models;
  for (const auto& [entry, record] : entries) {
    datasets.insert({record.dataset_id, record.job.request.validation_dataset.value_or(record.dataset_id)});
    if (record.base_model) models.insert(*record.base_model);
  }
  for (const std::string& id : datasets) text::find_dataset(home_path(), id);
  for (const std::string& id : models) open_model(store, id);
}

void require_own_destination(Database& store, const Job& job) {
  if (!job.out) return;
  std::optional<std::string> other =
      store.text("SELECT entry_id FROM queue WHERE job_id IS NULL AND out = ?", {job.out});
  for (const Record& live : live_jobs(store)) {
    if (live.job.out == job.out) other = live.job.job_id;
  }
  if (other)
    fail_field("out", "destination_taken", "{job_id} is going to write its model to {path}.", *other, *job.out);
}

}  // namespace

NewEntry prepare_entry(const Request& request, const QueueOptions& options) {
  if (options.parallel < 1 || options.parallel > kMaxParallel) {
    fail_field("parallel", "parallel_out_of_range", "parallel must be from 1 to {most}, not {value}.", kMaxParallel,
               options.parallel);
  }
  const CapacityQuery query = query_for(request, Fetch::if_unknown);
  Entry entry{.host = host_name(), .parallel = options.parallel};
  Capacity report = choose_devices(request, query, entry);
  Record record = prepare_job(query, options.train).record;
  record.job.capacity = std::move(report);
  return {std::move(entry), std::move(record)};
}

std::vector<Entry> add_entries(Database& store, const std::function<std::vector<NewEntry>()>& choose) {
  std::vector<Entry> added;
  store.transaction([&] {
    std::vector<NewEntry> entries = choose();
    if (count_waiting(store) + std::ssize(entries) > kMaxWaitingEntries) {
      fail(ErrorKind::too_large, "queue_full", "At most {limit} entries can wait, so nothing was queued.",
           with_commas(kMaxWaitingEntries));
    }
    require_inputs(store, entries);
    for (auto& [entry, record] : entries) {
      require_own_destination(store, record.job);
      insert_entry(store, entry, std::move(record));
      added.push_back(std::move(entry));
    }
    if (!added.empty() && !fs::exists(queue_marker())) write_file(queue_marker(), "", 0600);
  });
  // These places hold the order until the runner has seen the entries.
  const std::string holder = queue_holder();
  std::set<std::string> devices;
  for (const Entry& entry : added) {
    for (const std::string& device : entry.devices) {
      if (devices.insert(device).second) take_place({device, entry.ticket, holder});
    }
  }
  try_take_up_queue();
  return added;
}

QueueEntry add_entry(const Request& request, const QueueOptions& options, const std::string& entry_id) {
  const Descriptor lease = lease_home();
  NewEntry prepared = prepare_entry(request, options);
  prepared.entry.entry_id = entry_id;
  Database store(Database::IfMissing::create);
  const std::vector<Entry> added = add_entries(store, [&] { return std::vector{prepared}; });
  // Without this limit, adding many entries one by one would take quadratic time.
  constexpr int64_t kMostForecast = 20;
  return read_entry(store, added.front().entry_id, kMostForecast);
}

}  // namespace spikefit::jobs
