#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace spikefit::cli {

struct Flag {
  std::string name;   // "--d-model".
  std::string value;  // What --help calls its value. A switch has none.
  std::string help;
  std::string group = "Options";
};

// A command line, with every value still as text. The layer that uses a value checks it, so that all interfaces refuse
// it in the same words.
struct Arguments {
  std::vector<std::string> operands;
  std::map<std::string, std::string> flags;        // The last value of each.
  std::multimap<std::string, std::string> values;  // Every value, in order, for the flags that may repeat.

  bool has(const std::string& flag) const { return flags.contains(flag); }
  std::optional<std::string> get(const std::string& flag) const {
    return has(flag) ? std::optional(flags.at(flag)) : std::nullopt;
  }
  std::optional<int64_t> whole_number(const std::string& flag, int64_t minimum, int64_t maximum) const;
  std::vector<std::string> all(const std::string& flag) const;
  bool json() const { return has("--json"); }
};

inline constexpr size_t kAnyNumber = std::numeric_limits<size_t>::max();

struct Command {
  std::string name;  // One word or two: "jobs cancel".
  std::string operands;
  std::string help;
  size_t min_operands = 0;
  size_t max_operands = 0;
  std::vector<Flag> flags;
  int (*run)(const Arguments&) = nullptr;  // Gives the exit code.
};

// Reads a command's words. For --help it prints the help, followed by `footer`, and returns nothing.
// Fails as `invalid_request`.
std::optional<Arguments> parse(const Command& command, std::span<const std::string> words, const std::string& footer);

}  // namespace spikefit::cli
