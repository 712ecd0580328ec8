#include "jobs/queue/runner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/hash.h"
#include "base/spelling.h"
#include "jobs/home.h"
#include "jobs/launch/destination.h"
#include "jobs/launch/disk_space.h"
#include "jobs/launch/launch.h"
#include "jobs/locks.h"
#include "jobs/queue/entries.h"
#include "jobs/queue/line.h"
#include "jobs/queue/queue.h"
#include "jobs/queue/take_up.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// These faults are the host's and may pass, so the entry waits. It would be of no use to fail the whole queue for them.
bool may_pass(const Error& error) {
  return error.kind() == ErrorKind::disk_full || error.kind() == ErrorKind::unavailable ||
         error.kind() == ErrorKind::io;
}

// Why the entry cannot have this memory now, if it cannot.
std::optional<Message> shortage(const Record& record, const std::string& device, const Memory& memory) {
  const Capacity& when_added = record.job.capacity;
  if (!memory.amounts) {
    // A device whose memory could not be read even then is not going to be, and its launches go unchecked.
    if (!when_added.total_mb) return {};
    return message("waiting_for_device", "Waiting until the memory of {device} can be read: {cause}", device,
                   memory.reason.value_or(Message()));
  }
  if (!when_added.checked) return {};
  const double needed = required_mb(query_of(record), memory.amounts->total_mb);
  if (needed <= memory.amounts->available_mb) return {};
  return message("waiting_for_memory", "Waiting for {needed} MiB to be free on {device}.",
                 with_commas(std::llround(std::ceil(needed))), device);
}

// Gives the entry a job that has already failed, so that the cause shows where every other failure does.
// With no record, the job shows as damaged.
void fail_entry(Database& store, const Entry& entry, std::optional<Record> record, const Error& cause) {
  const Descriptor lease = lease_home();
  const std::string job_id = "job-" + random_hex(6);
  store.transaction([&] {
    give_job(store, entry, job_id, "");
    if (!record) return store.run("INSERT INTO jobs (job_id, state, record) VALUES (?, 'failed', '')", {job_id});
    Job& job = record->job;
    job.job_id = job_id;
    job.host = entry.host;
    job.created_at = now();
    mark_ended(job, JobState::failed);
    job.error = failure_of(cause);
    make_folder(job_folder(job_id));
    insert_job(store, *record);
  });
}

// One look at the queue, which starts at most one entry.
class Round {
 public:
  Round(Database& store, const std::string& holder, const std::atomic<bool>& stop)
      : store_(store), holder_(holder), stop_(stop), places_(read_places()) {
    for (const Entry& entry : entries_with_live_jobs(store)) {
      if (entry.host == host_name() && is_job_locked(*entry.job_id)) live_[entry.device].push_back(*entry.job_id);
    }
  }

  // Returns whether an entry got its job.
  bool start_one(std::vector<Entry>& entries) {
    for (Entry& entry : entries) {
      const std::optional<Message> obstacle = attempt(entry);
      if (!obstacle) return true;
      note(entry, *obstacle);
      spoken_for_.insert(entry.devices.begin(), entry.devices.end());
    }
    return false;
  }

 private:
  void note(Entry& entry, const Message& obstacle) {
    if (entry.obstacle && entry.obstacle->text == obstacle.text) return;
    entry.obstacle = obstacle;
    set_obstacle(store_, entry, obstacle);
  }

  // What comes before the entry on this device, if anything does.
  std::optional<Message> before(const Entry& entry, const std::string& device) {
    if (spoken_for_.contains(device)) return waiting_in_line();
    if (const std::vector<std::string>& jobs = live_[device]; std::ssize(jobs) >= entry.parallel) {
      return message("waiting_for_job", "Waiting for {job_id} to end on {device}.", jobs.front(), device);
    }
    return waiter_ahead(places_, {device, entry.ticket, holder_});
  }

  // Gives the entry its job, or says what it has to wait for.
  std::optional<Message> attempt(Entry& entry) {
    std::optional<Record> record;
    try {
      Message obstacle = waiting_in_line();
      std::multimap<double, std::string> by_free_memory;
      for (const std::string& device : entry.devices) {
        std::optional<Message> reason = before(entry, device);
        if (!reason) {
          if (!record) record = record_of(store_, entry);
          const Memory memory = device == "cpu" ? read_memory(Device::cpu) : read_card_by_uuid(device);
          reason = shortage(*record, device, memory);
          if (!reason) by_free_memory.emplace(memory.amounts ? -memory.amounts->available_mb : 0, device);
        }
        if (reason && (device == entry.devices.front() || record)) obstacle = *reason;
      }
      if (by_free_memory.empty()) return obstacle;
      return launch(entry, *record, by_free_memory.begin()->second);
    } catch (const Error& error) {
      if (may_pass(error))
        return message("waiting_after_fault", "Waiting, because it cannot start: {cause}", error.message());
      fail_entry(store_, entry, record, error);
      return {};
    }
  }

  std::optional<Message> launch(Entry& entry, const Record& record, const std::string& device) {
    Launch launch{.record = record, .query = query_of(record), .lease = lease_home()};
    if (device != "cpu") launch.query.card = device;
    Job& job = launch.record.job;
    job.job_id.clear();
    // A base that was a job's checkpoint is that job's latest weights, as it would be for a launch made now.
    if (job.request.base_model_id && !record.base_model) {
      const StoredModel base = open_base(*job.request.base_model_id);
      launch.record.base_model = base.model_id;
      if (!base.model_id) launch.base_checkpoint = base.folder;
    }
    if (job.out) check_destination(*job.out);
    require_disk_space(launch.record);

    const auto keep_waiting = [&](const Message& obstacle) {
      note(entry, obstacle);
      return !stop_;
    };
    Peers alone;
    const Admission admission = try_admit(launch.query, {.on_wait = keep_waiting}, alone);
    if (admission.given_up || admission.refusal || stop_) return waiting_for_check();
    launch.on_create = [&](Database& store, const std::string& job_id) { give_job(store, entry, job_id, device); };
    start_admitted(launch, admission);
    return {};
  }

  Database& store_;
  const std::string& holder_;
  const std::atomic<bool>& stop_;
  std::vector<TakenPlace> places_;
  std::map<std::string, std::vector<std::string>> live_;  // The queued jobs on each device.
  std::set<std::string> spoken_for_;                      // The devices that an earlier entry waits for.
};

class Runner {
 public:
  Runner(Descriptor lock, const std::atomic<bool>& stop) : lock_(std::move(lock)), stop_(stop) {}

  void run() {
    Clock::time_point last_start = Clock::now();
    // The marker also goes if the home is deleted.
    while (!stop_ && lock_ && fs::exists(queue_marker())) {
      if (look()) {
        last_start = Clock::now();
      } else if (lock_) {
        // The pause grows with the time waited, so that short jobs follow each other closely.
        std::this_thread::sleep_for(std::clamp<Clock::duration>((Clock::now() - last_start) / 4, 20ms, 500ms));
      }
    }
    if (stop_) held_.let_lapse();
  }

 private:
  bool look() try {
    // `queue add` takes a place once its entry is stored. So the entry of each place read here is in the store by now.
    const std::vector<TakenPlace> taken = read_places();
    Database store;
    std::vector<Entry> entries = first_entries(store);
    stand_in_line(entries, taken);
    if (!entries.empty()) return Round(store, holder_, stop_).start_one(entries);
    store.transaction([&] {
      if (!first_entries(store).empty()) return;
      remove_file(queue_marker());
      lock_ = Descriptor();
    });
    return false;
  } catch (const Error&) {
    // The store cannot be used just now, or the entry was removed as it was about to start.
    return false;
  }

  // The queue needs one place in each line: that of its first entry there.
  void stand_in_line(const std::vector<Entry>& entries, const std::vector<TakenPlace>& taken) {
    std::vector<Place> wanted;
    for (const Entry& entry : entries) {
      for (const std::string& device : entry.devices) {
        if (std::ranges::count(wanted, device, &Place::device) == 0) wanted.push_back({device, entry.ticket, holder_});
      }
    }
    held_.hold(wanted);
    for (const Place& place : taken) {
      if (place.holder == holder_ && std::ranges::count(wanted, place) == 0) leave_place(place);
    }
  }

  Descriptor lock_;
  const std::atomic<bool>& stop_;
  const std::string holder_ = queue_holder();
  HeldPlaces held_;
};

}  // namespace

void run_queue(Descriptor lock, const std::atomic<bool>& stop) { Runner(std::move(lock), stop).run(); }

}  // namespace spikefit::jobs
