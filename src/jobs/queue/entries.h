#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jobs/store/database.h"
#include "jobs/store/record.h"

// The store's table of queue entries. An entry gets its job's id in the transaction that makes the job, so whatever is
// killed, it either still waits or has exactly one job. It stays until that job is deleted.
namespace spikefit::jobs {

inline constexpr int64_t kMaxWaitingEntries = 10'000;

struct Entry {
  int64_t ticket = 0;  // Its time of arrival, as in line.h.
  std::string entry_id;
  std::string host;
  std::vector<std::string> devices;  // Those that it may start on: "cpu", or cards' UUIDs.
  int64_t parallel = 1;
  std::optional<std::string> sweep;
  std::vector<std::string> varied;  // The fields that its sweep varies.
  std::optional<Message> obstacle;  // Why the runner last could not start it.
  std::optional<std::string> job_id;
  std::string device;  // The one that it started on.
};

// Call it inside a transaction. It gives the entry its ticket, and an id if it has none.
void insert_entry(Database& store, Entry& entry, Record record);
// The job that the entry is to become, under the entry's id. Fails as `damaged` or `not_found`.
Record record_of(Database& store, const Entry& entry);
// The same, but empty where that would fail.
std::optional<Record> readable_record_of(Database& store, const Entry& entry);

// Fails as `not_found`.
Entry stored_entry(Database& store, const std::string& entry_id);
// These give entries in the order of their arrival.
std::vector<Entry> waiting_entries(Database& store);
std::vector<Entry> entries_with_live_jobs(Database& store);
std::vector<Entry> entries_of_sweep(Database& store, const std::string& name);
// Of this host's entries that wait for the same devices, only the first. No other can be next.
std::vector<Entry> first_entries(Database& store);
int64_t count_waiting(Database& store);
// Fails as `not_found` unless the sweep has an entry.
void require_sweep(Database& store, const std::string& name);

// The records of the entries that wait, and so still need their text, tokenizer and base model.
std::vector<Record> waiting_records(Database& store);
// The id of a waiting entry that reads this dataset or starts from this model, if there is one.
std::optional<std::string> entry_needing(Database& store, const std::string& id);

void set_obstacle(Database& store, const Entry& entry, const Message& obstacle);
// Call it inside the transaction that makes the job. It fails unless the entry still waits.
void give_job(Database& store, const Entry& entry, const std::string& job_id, const std::string& device);
// It fails unless the entry still waits.
void delete_entry(Database& store, const std::string& entry_id);

}  // namespace spikefit::jobs
