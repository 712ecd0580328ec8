#pragma once

#include <SQLiteCpp/Statement.h>

#include <chrono>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/files.h"

namespace SQLite {
class Database;
}

namespace spikefit::jobs {

// A connection to the home's SQLite store, for one thread at a time. A store that was lost is first made again.
class Database {
 public:
  using Value = std::variant<std::string, int64_t, double, std::optional<std::string>, std::optional<double>,
                             std::span<const float>>;
  using Values = std::initializer_list<Value>;
  using Row = SQLite::Statement;

  enum class IfMissing { pretend_empty, create };

  // A call that finds the store locked for longer than `patience` fails as `unavailable`.
  explicit Database(IfMissing if_missing = IfMissing::pretend_empty,
                    std::chrono::milliseconds patience = std::chrono::minutes(1));
  ~Database();

  // Writers wait while `on_row` runs, so it should only collect.
  void run(const char* sql, Values values = {}, const std::function<void(const Row&)>& on_row = {});
  // The first column of the first row, if there is one.
  std::optional<std::string> text(const char* sql, Values values = {});
  // The first column of every row.
  std::vector<std::string> texts(const char* sql, Values values = {});
  int64_t number(const char* sql, Values values = {});
  // Runs any number of statements that have no values.
  void execute(const std::string& sql);
  // No other writer runs meanwhile, and an exception undoes it all. Inside another, it joins that one.
  void transaction(const std::function<void()>& body);

  const fs::path& path() const { return path_; }
  // False where there is no file, and this connection only pretends that there is.
  bool is_on_disk() const { return on_disk_; }
  int64_t version() { return number("PRAGMA user_version"); }

 private:
  template <typename Call>
  void attempt(Call call);

  fs::path path_;
  bool on_disk_ = false;
  std::unique_ptr<SQLite::Database> connection_;
  std::map<std::string, SQLite::Statement, std::less<>> statements_;
  bool in_transaction_ = false;
};

}  // namespace spikefit::jobs
