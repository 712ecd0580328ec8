#include "api/options.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "request/request.h"
#include "request/values.h"

namespace spikefit::api {
namespace {

constexpr int64_t kMaxExact = (int64_t{1} << 53) - 1;

// The value, in the member that the field names.
Request read(const Field& field, const Json& value) {
  Request holder;
  if (set_field(holder, field, value)) return holder;
  throw InvalidRequest(std::string(field.name),
                       fmt::format("{} must be {}, not {:.60}.", field.name, field.valid_values(), dump_json(value)));
}

double number_in(Field field, const Json& value) {
  field.member = &Request::learning_rate;
  field.type = FieldType::number;
  return read(field, value).learning_rate;
}

void read_option(Generation& into, const std::string& name, const Json& value, const GenerationLimits& limits) {
  GenerateOptions& options = into.options;
  if (name == "prompt") {
    if (!value.is_string() || std::ssize(value.get_ref<const std::string&>()) > limits.prompt_bytes) {
      throw InvalidRequest(name,
                           fmt::format("prompt must be text of up to {} bytes.", with_commas(limits.prompt_bytes)));
    }
    into.prompt = value;
  } else if (name == "max_tokens") {
    options.max_tokens = whole_number(name, value, 1, limits.max_tokens);
  } else if (name == "temperature") {
    options.temperature = finite_number(name, value);
  } else if (name == "top_k") {
    options.top_k = whole_number(name, value, 0, kMaxExact);
  } else if (name == "top_p") {
    options.top_p = number_in({.name = name, .maximum = 1, .above_minimum = true}, value);
  } else if (name == "seed") {
    if (!value.is_null()) options.seed = whole_number(name, value, 0, kMaxExact);
  } else if (name == "device") {
    into.device = device_named(value);
  } else if (name == "raster") {
    if (!value.is_boolean()) throw InvalidRequest(name, "raster must be true or false.");
    into.raster = value;
  } else {
    const std::string_view nearest =
        nearest_name(name, {"prompt", "max_tokens", "temperature", "top_k", "top_p", "seed", "device", "raster"});
    throw InvalidRequest(name.substr(0, 60),
                         fmt::format("Unknown field {:.60}; the nearest is {}.", dump_json(name), nearest));
  }
}

}  // namespace

int64_t whole_number(std::string_view name, const Json& value, int64_t minimum, int64_t maximum) {
  const Field field{.name = name,
                    .member = &Request::seed,
                    .type = FieldType::integer,
                    .minimum = static_cast<double>(minimum),
                    .maximum = static_cast<double>(maximum)};
  return read(field, value).seed;
}

double finite_number(std::string_view name, const Json& value) { return number_in({.name = name}, value); }

Device device_named(const Json& value) { return *read(*find_field("device"), value).device; }

Generation read_generation(const Json& given, const GenerationLimits& limits) {
  constexpr size_t kMaxFaults = 32;
  if (!given.is_object()) fail_uncoded(ErrorKind::invalid_request, "The options must be a JSON object.");
  Generation generation;
  InvalidRequest::Fields faults;
  for (const auto& [name, value] : given.items()) {
    try {
      if (faults.size() < kMaxFaults) read_option(generation, name, value, limits);
    } catch (const InvalidRequest& error) {
      faults.insert(error.fields().begin(), error.fields().end());
    }
  }
  if (!faults.empty()) throw InvalidRequest(std::move(faults));
  return generation;
}

Json paged(const char* name, const Page& page, int64_t total, const std::function<Json()>& list) {
  whole_number("limit", page.limit, 1, kMaxPageSize);
  whole_number("offset", page.offset, 0, kMaxExact);
  return {{name, list()}, {"total", total}, {"limit", page.limit}, {"offset", page.offset}};
}

}  // namespace spikefit::api
