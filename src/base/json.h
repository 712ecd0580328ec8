#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "spikefit/error.h"

namespace spikefit {

// Keys keep their order. Include <nlohmann/json.hpp> where values are used.
using Json = nlohmann::ordered_json;

inline constexpr size_t kMaxJsonBytes = size_t{1} << 20;
inline constexpr int kMaxJsonDepth = 32;
// An object finds a key by comparing it with each in turn, so without this limit parsing would take quadratic time.
inline constexpr int kMaxJsonKeys = 4096;

// Fails as `kind`, naming `source`, on bad syntax, a repeated key, or nesting or keys past the limits.
Json parse_json(std::string_view text, std::string_view source, ErrorKind kind = ErrorKind::invalid_request);
Json read_json(const std::filesystem::path& path, ErrorKind kind = ErrorKind::damaged);

// Never fails: bytes that are not UTF-8 become U+FFFD. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = -1);

}  // namespace spikefit
