// The queue as users see it: each entry's position, what it waits for, and when it should start.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "base/error.h"
#include "base/process.h"
#include "jobs/launch/forecast.h"
#include "jobs/queue/line.h"
#include "jobs/queue/queue.h"
#include "jobs/queue/take_up.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

constexpr double kUnknown = INFINITY;

// Plays the queue forward. Times are in seconds from now, and whatever follows an unknown time is unknown.
class Timetable {
 public:
  Timetable(std::vector<TakenPlace> places, std::string holder)
      : places_(std::move(places)), holder_(std::move(holder)) {}

  void add_live(const Entry& entry, const Job& job) {
    ends_[entry.device].insert(job.seconds_left.value_or(job.capacity.estimated_seconds.value_or(kUnknown)));
  }

  // Give the waiting entries in order. It returns when this one starts.
  double add_waiting(const Entry& entry, const std::optional<Record>& record) {
    double start = kUnknown;
    std::string chosen;
    for (const std::string& device : entry.devices) {
      const double possible = earliest_start(entry, device);
      if (possible >= start) continue;
      start = possible;
      chosen = device;
    }
    // Nobody knows when other programs will free their memory, or a fault will pass.
    constexpr std::array kOpenEnded = {"waiting_for_memory", "waiting_for_device", "waiting_after_fault"};
    if (entry.obstacle && std::ranges::count(kOpenEnded, entry.obstacle->code) > 0) start = kUnknown;
    for (const std::string& device : entry.devices) last_start_[device] = std::max(last_start_[device], start);
    if (start != kUnknown) ends_[chosen].insert(start + (record ? seconds_of(*record).value_or(kUnknown) : 0));
    return start;
  }

 private:
  // It is forecast afresh, since the jobs that have ended since it was added have measured the device.
  static std::optional<double> seconds_of(const Record& record) {
    return forecast_seconds(query_of(record), {.gpu_name = record.job.capacity.gpu_name});
  }

  double earliest_start(const Entry& entry, const std::string& device) {
    if (waiter_ahead(places_, {device, entry.ticket, holder_})) return kUnknown;
    const std::multiset<double>& ends = ends_[device];
    const double room = std::ssize(ends) < entry.parallel ? 0 : *std::next(ends.rbegin(), entry.parallel - 1);
    return std::max(room, last_start_[device]);
  }

  std::vector<TakenPlace> places_;
  std::string holder_;
  std::map<std::string, std::multiset<double>> ends_;  // Of the queued jobs on each device.
  std::map<std::string, double> last_start_;
};

Message waiting_for(const Entry& entry, int64_t position) {
  if (entry.host != host_name()) {
    return message("waiting_on_other_host", "Waiting on {host}, where it was added.", entry.host);
  }
  return entry.obstacle.value_or(position == 1 ? waiting_for_check() : waiting_in_line());
}

QueueEntry shown(const Entry& entry, const std::optional<Record>& record, int64_t position) {
  QueueEntry result{.entry_id = entry.entry_id,
                    .request = record ? record->job.request : Request(),
                    .job_id = entry.job_id,
                    .sweep = entry.sweep,
                    .parallel = entry.parallel,
                    .added_at = entry.ticket / kTicketsPerSecond};
  if (entry.job_id) return result;
  result.position = position;
  result.waiting_for = record ? waiting_for(entry, position)
                              : message("entry_damaged", "Its record is damaged, so it cannot run. Remove it.");
  return result;
}

}  // namespace

CapacityQuery query_of(const Record& record) {
  CapacityQuery query{.request = record.job.request, .vocab_size = record.vocab_size};
  query.threads = static_cast<int>(record.threads);
  query.steps = record.job.steps;
  return query;
}

Message waiting_in_line() { return message("waiting_in_line", "Waiting for the entries before it."); }
Message waiting_for_check() { return message("waiting_for_check", "Waiting for its check."); }

Queue read_queue(Database& store, std::optional<int64_t> last_ticket) {
  Queue queue;
  const std::string holder = queue_holder();
  const std::vector<TakenPlace> places = read_places();
  for (const TakenPlace& place : places) {
    if (place.holder == holder) continue;
    queue.others.push_back({place.device, account_name(place.account), place.ticket / kTicketsPerSecond});
  }

  // An entry that starts between these two readings is in both, and the later one counts.
  std::map<int64_t, Entry> entries;
  for (const Entry& entry : waiting_entries(store)) entries[entry.ticket] = entry;
  Timetable timetable(places, holder);
  std::map<std::string, Job> live;
  const std::vector<Entry> started = entries_with_live_jobs(store);
  for (Record& record : live_jobs(store)) live[record.job.job_id] = record.job;
  for (const Entry& entry : started) {
    entries.erase(entry.ticket);
    if (!live.contains(*entry.job_id)) continue;
    entries[entry.ticket] = entry;
    if (entry.host == host_name()) timetable.add_live(entry, live[*entry.job_id]);
  }

  const int64_t present = now();
  for (int64_t position = 0; const auto& [ticket, entry] : entries) {
    if (ticket > last_ticket.value_or(ticket)) break;
    const std::optional<Record> record = readable_record_of(store, entry);
    QueueEntry& result = queue.entries.emplace_back(shown(entry, record, entry.job_id ? 0 : ++position));
    if (entry.job_id || entry.host != host_name()) continue;
    constexpr double kCentury = 3.2e9;
    if (const double start = timetable.add_waiting(entry, record); start < kCentury) {
      result.expected_start = present + std::llround(start);
    }
  }
  return queue;
}

QueueEntry read_entry(Database& store, const std::string& entry_id, int64_t most_ahead) {
  Entry entry = stored_entry(store, entry_id);
  const int64_t ahead = store.number("SELECT count(*) FROM queue WHERE job_id IS NULL AND ticket < ?", {entry.ticket});
  if (!entry.job_id && ahead <= most_ahead) {
    const std::vector<QueueEntry> entries = read_queue(store, entry.ticket).entries;
    if (!entries.empty() && entries.back().entry_id == entry_id) return entries.back();
    entry = stored_entry(store, entry_id);  // It has run, or been removed, meanwhile.
  }
  return shown(entry, readable_record_of(store, entry), ahead + 1);
}

}  // namespace spikefit::jobs
