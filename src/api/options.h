#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "api/api.h"
#include "spikefit/spikefit.h"

// Values that are not fields of the request, read with the same spellings and refused in the same words.
namespace spikefit::api {

// These throw InvalidRequest for the field `name`.
int64_t whole_number(std::string_view name, const Json& value, int64_t minimum, int64_t maximum);
double finite_number(std::string_view name, const Json& value);
Device device_named(const Json& value);

struct GenerationLimits {
  int64_t max_tokens;
  int64_t prompt_bytes;
};
// Attention reads every earlier token, so time grows with the square of these. A server is shared.
inline constexpr GenerationLimits kLocalLimits = {1'000'000, 1 << 20};
inline constexpr GenerationLimits kServerLimits = {8192, 16 << 10};
inline constexpr int64_t kMaxPageSize = 1000;

struct Generation {
  std::string prompt;
  GenerateOptions options;
  std::optional<Device> device;
  bool raster = false;
};

// Throws InvalidRequest with every field at fault.
Generation read_generation(const Json& given, const GenerationLimits& limits);

// {<name>: items, total, limit, offset}, where `list` gives the page's items. Throws InvalidRequest for a bad page.
Json paged(const char* name, const Page& page, int64_t total, const std::function<Json()>& list);

}  // namespace spikefit::api
