#pragma once

#include <functional>
#include <vector>

#include "capacity/policy.h"
#include "jobs/queue/entries.h"
#include "spikefit/queue.h"

// Adding to the queue, and reading it.
namespace spikefit::jobs {

inline constexpr int64_t kMaxParallel = 64;

// An entry that has been checked, but not stored.
struct NewEntry {
  Entry entry;
  Record record;
};

// Checks the request, and stores its text. The caller holds a lease on the home until it has called add_entries().
NewEntry prepare_entry(const Request& request, const QueueOptions& options);
// Stores all that `choose` gives or none, and has the runner start them. `choose` runs inside the transaction.
std::vector<Entry> add_entries(Database& store, const std::function<std::vector<NewEntry>()>& choose);
// Both steps, for one request. Its id is a random one unless given.
QueueEntry add_entry(const Request& request, const QueueOptions& options, const std::string& entry_id = {});

CapacityQuery query_of(const Record& record);
Message waiting_in_line();
Message waiting_for_check();

// With `last_ticket`, the entries that came later are left out.
Queue read_queue(Database& store, std::optional<int64_t> last_ticket = {});
// It has an `expected_start` only if at most `most_ahead` entries wait before it, since each has to be forecast.
QueueEntry read_entry(Database& store, const std::string& entry_id, int64_t most_ahead = kMaxWaitingEntries);

}  // namespace spikefit::jobs
