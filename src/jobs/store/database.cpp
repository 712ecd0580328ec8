#include "jobs/store/database.h"

#include <SQLiteCpp/Database.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/error.h"
#include "jobs/home.h"
#include "jobs/store/recovery.h"
#include "jobs/store/schema.h"

namespace spikefit::jobs {
namespace {

// A write-ahead log needs shared memory, which hosts on NFS do not have. A journal that persists keeps its disk
// space, so a job's end can be recorded when the disk is full.
constexpr const char* kSettings =
    "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1048576; PRAGMA cache_size = -512";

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
    if (code == SQLITE_BUSY) {
      fail(ErrorKind::unavailable, "store_locked",
           "Another process keeps {path} locked. If a spikefit process is stopped, let it continue or end it.",
           path_.string());
    }
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) {
      fail(ErrorKind::damaged, "store_damaged",
           "{path} is damaged: {cause}. Move it away, and spikefit lists the jobs and models again from their folders.",
           path_.string(), error.what());
    }
    fail(ErrorKind::io, "store_error", "Cannot use {path}: {cause}.", path_.string(), error.what());
  }
}

Database::Database(IfMissing if_missing, std::chrono::milliseconds patience) : path_(store_path()) {
  std::error_code error;
  on_disk_ = fs::exists(path_, error);
  if (error && if_missing != IfMissing::create) fail_on_file("read", path_, error.value());
  if (if_missing == IfMissing::create || (!on_disk_ && has_stored_work() && ::access(home_path().c_str(), W_OK) == 0)) {
    make_home();
    on_disk_ = true;
  }
  attempt([&] {
    connection_ = std::make_unique<SQLite::Database>(
        on_disk_ ? path_.c_str() : ":memory:", SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
        static_cast<int>(patience.count()));
  });
  execute(kSettings);
  prepare_schema(*this);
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

std::vector<std::string> Database::texts(const char* sql, Values values) {
  std::vector<std::string> all;
  run(sql, values, [&](const Row& row) { all.push_back(row.getColumn(0).getString()); });
  return all;
}

void Database::execute(const std::string& sql) {
  attempt([&] { connection_->exec(sql); });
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
