#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

// What the helper program spikefit-probe says on its standard input, a socket that keeps message boundaries.
// Both modes first send an Inventory. `cuda` then ends; `nvml` answers each Question with a Reading.
namespace spikefit::probe {

// Text in a message of fixed size.
template <size_t Size>
struct Text {
  std::array<char, Size> bytes{};

  void set(std::string_view text) {
    bytes.fill('\0');
    std::copy_n(text.begin(), std::min(text.size(), Size - 1), bytes.begin());
  }
  std::string get() const { return {bytes.data(), ::strnlen(bytes.data(), Size)}; }
  bool empty() const { return bytes[0] == '\0'; }
};

using Uuid = Text<96>;
using Name = Text<96>;

// What went wrong. capacity/library.cpp turns it into a sentence.
struct Fault {
  enum Kind { none, no_driver, old_driver, driver_failed, no_nvml, nvml_cannot_start, cannot_open, cannot_read };

  Fault() = default;
  explicit Fault(Kind what, int code = 0, std::string_view words = {}) : kind(what), status(code) { cause.set(words); }
  explicit operator bool() const { return kind != none; }

  Kind kind = none;
  int status = 0;   // The library's own code,
  Text<256> cause;  // and its own words for that.
};

// A start that has taken this long has hung, and the probe ends itself.
inline constexpr unsigned kStartSeconds = 30;

inline constexpr size_t kMaxCards = 128;
inline constexpr size_t kMaxHolders = 64;

struct Inventory {
  Fault fault;
  uint32_t count = 0;
  std::array<Uuid, kMaxCards> uuids;  // In the library's order. Empty for a card that may not be opened.
};

struct Question {
  Uuid uuid;
  bool with_holders = true;  // Listing them takes the driver far longer than reading the memory does.
};

struct Holder {
  int64_t pid = 0;
  int64_t bytes = -1;  // Negative where the driver does not say.
  Name name;
};

struct Reading {
  Fault fault;
  Uuid uuid;
  Name name;
  int64_t index = -1;
  uint64_t free_bytes = 0;
  uint64_t total_bytes = 0;
  uint32_t holder_count = 0;
  std::array<Holder, kMaxHolders> holders;  // The largest first.
};

}  // namespace spikefit::probe
