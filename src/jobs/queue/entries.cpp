#include "jobs/queue/entries.h"

#include <SQLiteCpp/Column.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/error.h"
#include "base/hash.h"
#include "base/wire.h"
#include "jobs/queue/line.h"
#include "jobs/store/schema.h"
#include "jobs/store/store.h"

namespace spikefit::jobs {
namespace {

std::string joined(const std::vector<std::string>& words) { return fmt::to_string(fmt::join(words, " ")); }

std::vector<std::string> words_in(const SQLite::Column& column) {
  std::istringstream text(column.getString());
  return {std::istream_iterator<std::string>(text), {}};
}

std::optional<std::string> unless_null(const SQLite::Column& column) {
  return column.isNull() ? std::nullopt : std::optional(column.getString());
}

// The runner writes an obstacle again, so one that cannot be read is no loss.
std::optional<Message> message_in(const SQLite::Column& column) try {
  if (column.isNull()) return {};
  return wire::read<Message>(parse_json(column.getString(), "store.sqlite"));
} catch (const std::exception&) {
  return {};
}

std::vector<Entry> select(Database& store, const std::string& condition, Database::Values values = {}) {
  const std::string sql =
      "SELECT ticket, entry_id, host, devices, parallel, sweep, varied, obstacle, job_id, device FROM queue WHERE " +
      condition + " ORDER BY ticket";
  std::vector<Entry> entries;
  store.run(sql.c_str(), values, [&](const Database::Row& row) {
    entries.push_back({.ticket = row.getColumn(0).getInt64(),
                       .entry_id = row.getColumn(1).getString(),
                       .host = row.getColumn(2).getString(),
                       .devices = words_in(row.getColumn(3)),
                       .parallel = std::max<int64_t>(1, row.getColumn(4).getInt64()),
                       .sweep = unless_null(row.getColumn(5)),
                       .varied = words_in(row.getColumn(6)),
                       .obstacle = message_in(row.getColumn(7)),
                       .job_id = unless_null(row.getColumn(8)),
                       .device = row.getColumn(9).getString()});
  });
  return entries;
}

[[noreturn]] void fail_as_missing(const std::string& entry_id) {
  fail(ErrorKind::not_found, "entry_not_found", "There is no queue entry {entry_id:.80}.", entry_id);
}

void require_waiting(Database& store, const std::string& entry_id) {
  if (const std::optional<std::string> job_id = stored_entry(store, entry_id).job_id) {
    fail(ErrorKind::conflict, "entry_has_started", "{entry_id} has started as {job_id}. Cancel or delete that job.",
         entry_id, *job_id);
  }
}

}  // namespace

void insert_entry(Database& store, Entry& entry, Record record) {
  // A store that could not be upgraded has only a temporary queue, in which the entry would be lost.
  if (store.version() < kStoreVersion) fail_on_file("write", store.path(), EBUSY);
  // The order holds even if the clock is set back.
  entry.ticket = std::max(ticket_now(), store.number("SELECT max(ticket) FROM queue") + 1);
  if (entry.entry_id.empty()) entry.entry_id = "entry-" + random_hex(6);
  record.job.job_id = entry.entry_id;
  store.run(
      "INSERT INTO queue (ticket, entry_id, host, devices, parallel, sweep, varied, out, record) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {entry.ticket, entry.entry_id, entry.host, joined(entry.devices), entry.parallel, entry.sweep,
       joined(entry.varied), record.job.out, serialize(record)});
}

Record record_of(Database& store, const Entry& entry) {
  std::optional<std::string> text;
  std::optional<std::string> out;
  store.run("SELECT record, out FROM queue WHERE entry_id = ?", {entry.entry_id}, [&](const Database::Row& row) {
    text = row.getColumn(0).getString();
    out = unless_null(row.getColumn(1));
  });
  if (!text) fail_as_missing(entry.entry_id);
  Record record = deserialize(entry.entry_id, *text);
  record.job.out = out;
  return record;
}

std::optional<Record> readable_record_of(Database& store, const Entry& entry) try {
  return record_of(store, entry);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::not_found && error.message().code != "job_damaged") throw;
  return {};
}

Entry stored_entry(Database& store, const std::string& entry_id) {
  std::vector<Entry> found = select(store, "entry_id = ?", {entry_id});
  if (found.empty()) fail_as_missing(entry_id);
  return std::move(found.front());
}

std::vector<Entry> waiting_entries(Database& store) { return select(store, "job_id IS NULL"); }

std::vector<Entry> entries_with_live_jobs(Database& store) {
  return select(store, "job_id IN (SELECT job_id FROM jobs WHERE state IN ('starting', 'running'))");
}

std::vector<Entry> entries_of_sweep(Database& store, const std::string& name) {
  return select(store, "sweep = ?", {name});
}

void require_sweep(Database& store, const std::string& name) {
  if (store.text("SELECT entry_id FROM queue WHERE sweep = ? LIMIT 1", {name})) return;
  fail(ErrorKind::not_found, "sweep_not_found", "There is no sweep {name:.80}.", name);
}

std::vector<Entry> first_entries(Database& store) {
  return select(store,
                "ticket IN (SELECT min(ticket) FROM queue INDEXED BY queue_waiting "
                "WHERE job_id IS NULL AND host = ? GROUP BY devices)",
                {host_name()});
}

int64_t count_waiting(Database& store) { return store.number("SELECT count(*) FROM queue WHERE job_id IS NULL"); }

std::vector<Record> waiting_records(Database& store) {
  std::vector<Record> records;
  for (const Entry& entry : waiting_entries(store)) {
    if (std::optional<Record> record = readable_record_of(store, entry)) records.push_back(*std::move(record));
  }
  return records;
}

std::optional<std::string> entry_needing(Database& store, const std::string& id) {
  for (const Entry& entry : select(store, "job_id IS NULL AND instr(record, ?) > 0", {id})) {
    const std::optional<Record> record = readable_record_of(store, entry);
    if (!record) continue;
    const Request& request = record->job.request;
    // A base that was no model when the entry was added is a job, which is needed for its checkpoint.
    const std::optional<std::string>& base = record->base_model ? record->base_model : request.base_model_id;
    if (record->dataset_id == id || request.validation_dataset == id || base == id) return entry.entry_id;
  }
  return {};
}

void set_obstacle(Database& store, const Entry& entry, const Message& obstacle) {
  store.run("UPDATE queue SET obstacle = ? WHERE entry_id = ?", {dump_json(wire::write(obstacle)), entry.entry_id});
}

void give_job(Database& store, const Entry& entry, const std::string& job_id, const std::string& device) {
  require_waiting(store, entry.entry_id);
  store.run("UPDATE queue SET job_id = ?, device = ?, obstacle = NULL WHERE entry_id = ?",
            {job_id, device, entry.entry_id});
}

void delete_entry(Database& store, const std::string& entry_id) {
  store.transaction([&] {
    require_waiting(store, entry_id);
    store.run("DELETE FROM queue WHERE entry_id = ?", {entry_id});
  });
}

}  // namespace spikefit::jobs
