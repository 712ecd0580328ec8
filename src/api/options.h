#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/api.h"
#include "request/fields.h"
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
// Attention reads every earlier token, so time grows with the square of these. A server's limits are lower, because
// it has other users.
inline constexpr GenerationLimits kLocalLimits = {1'000'000, 1 << 20};
inline constexpr GenerationLimits kServerLimits = {8192, 16 << 10};
inline constexpr int64_t kMaxPageSize = 1000;

enum class FinishReason { length, end_token, stop };

struct Generation {
  std::string prompt;
  GenerateOptions options;
  std::optional<Device> device;
  bool raster = false;
};

// Throws InvalidRequest for too many stop texts, or for one that is empty, too long or not UTF-8.
void check_stop(const std::vector<std::string>& texts);

// The options of a generation but `stop`, which is a list, and the values of those that have a fixed default.
std::vector<Field> generation_fields(const GenerationLimits& limits);
Json generation_defaults();

// Throws InvalidRequest with every field at fault.
Generation read_generation(const Json& given, const GenerationLimits& limits);

// Throws InvalidRequest for a bad limit or offset.
void check_page(const Page& page);

}  // namespace spikefit::api
