#include "jobs/store/database.h"

#include <SQLiteCpp/Database.h>
#include <sqlite3.h>

#include "base/error.h"
#include "jobs/home.h"

namespace spikefit::jobs {
namespace {

constexpr int64_t kFormatVersion = 1;
constexpr int kBusyMilliseconds = 60'000;

// A write-ahead log needs shared memory, which hosts on NFS do not have. A journal that persists keeps its disk
// space, so a job's end can be recorded when the disk is full.
constexpr const char* kSettings =
    "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1048576; PRAGMA cache_size = -512";

constexpr const char* kSchema = R"(
  CREATE TABLE IF NOT EXISTS jobs (
    serial INTEGER PRIMARY KEY, job_id TEXT NOT NULL UNIQUE, state TEXT NOT NULL, out TEXT, record TEXT NOT NULL);
  CREATE INDEX IF NOT EXISTS jobs_by_state ON jobs (state);
  CREATE TABLE IF NOT EXISTS metrics (
    job_id TEXT NOT NULL, step INTEGER NOT NULL, train_loss REAL, validation_loss REAL, learning_rate REAL,
    gradient_norm REAL, tokens_per_second REAL, firing_rates BLOB, PRIMARY KEY (job_id, step)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS layers (
    job_id TEXT NOT NULL, position INTEGER NOT NULL, name TEXT NOT NULL, PRIMARY KEY (job_id, position)) WITHOUT ROWID;
  CREATE TABLE IF NOT EXISTS models (serial INTEGER PRIMARY KEY, model_id TEXT NOT NULL UNIQUE, summary TEXT NOT NULL);
  CREATE TABLE IF NOT EXISTS kept_datasets (dataset_id TEXT PRIMARY KEY) WITHOUT ROWID;
)";

struct Binder {
  SQLite::Statement& statement;
  int index;

  void operator()(const auto& value) const { statement.bind(index, value); }
  template <typename T>
  void operator()(const std::optional<T>& value) const {
    value ? statement.bind(index, *value) : statement.bind(index);
  }
  void operator()(std::span<const float> values) const {
    values.empty() ? statement.bind(index)
                   : statement.bind(index, values.data(), static_cast<int>(values.size_bytes()));
  }
};

}  // namespace

template <typename Call>
void Database::attempt(Call call) {
  try {
    call();
  } catch (const SQLite::Exception& error) {
    const int code = error.getErrorCode();
    const int cause = connection_ ? sqlite3_system_errno(connection_->getHandle()) : 0;
    if (code == SQLITE_FULL) fail_on_file("write", path_, ENOSPC);
    if (code == SQLITE_IOERR && cause != 0) fail_on_file("use", path_, cause);
    const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
    const ErrorKind other = code == SQLITE_BUSY ? ErrorKind::unavailable : ErrorKind::io;
    fail_uncoded(damaged ? ErrorKind::damaged : other, "Cannot use {}: {}.", path_.string(), error.what());
  }
}

Database::Database(IfMissing if_missing) : path_(home_path() / "store.sqlite") {
  if (if_missing == IfMissing::create) make_home();
  std::error_code error;
  const bool real = if_missing == IfMissing::create || fs::exists(path_, error);
  if (error) fail_on_file("read", path_, error.value());
  attempt([&] {
    connection_ = std::make_unique<SQLite::Database>(
        real ? path_.c_str() : ":memory:", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, kBusyMilliseconds);
    connection_->exec(kSettings);
  });
  const int64_t version = number("PRAGMA user_version");
  if (version > kFormatVersion) {
    fail_uncoded(ErrorKind::damaged, "{} has format version {}, and this spikefit reads up to {}.", path_.string(),
                 version, kFormatVersion);
  }
  if (version != 0) return;
  transaction([&] {
    attempt([&] { connection_->exec(kSchema + ("PRAGMA user_version = " + std::to_string(kFormatVersion))); });
  });
}

Database::~Database() = default;

void Database::run(const char* sql, Values values, const std::function<void(const Row&)>& on_row) {
  attempt([&] {
    auto found = statements_.find(sql);
    if (found == statements_.end()) found = statements_.try_emplace(sql, *connection_, sql).first;
    // A statement holds its lock until it is reset.
    const std::unique_ptr<Row, void (*)(Row*)> row(&found->second, [](Row* used) { used->tryReset(); });
    int index = 0;
    for (const Value& value : values) std::visit(Binder{*row, ++index}, value);
    while (row->executeStep()) {
      if (on_row) on_row(*row);
    }
  });
}

std::optional<std::string> Database::text(const char* sql, Values values) {
  std::optional<std::string> first;
  run(sql, values, [&](const Row& row) {
    if (!first) first = row.getColumn(0).getString();
  });
  return first;
}

int64_t Database::number(const char* sql, Values values) {
  int64_t number = 0;
  run(sql, values, [&](const Row& row) { number = row.getColumn(0).getInt64(); });
  return number;
}

void Database::transaction(const std::function<void()>& body) {
  if (in_transaction_) return body();
  run("BEGIN IMMEDIATE");
  in_transaction_ = true;
  try {
    body();
    run("COMMIT");
  } catch (...) {
    in_transaction_ = false;
    connection_->tryExec("ROLLBACK");
    throw;
  }
  in_transaction_ = false;
}

}  // namespace spikefit::jobs
