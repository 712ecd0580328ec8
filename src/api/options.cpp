#include "api/options.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "request/schema.h"
#include "request/values.h"
#include "text/utf8.h"

namespace spikefit::api {
namespace {

constexpr size_t kMostStopTexts = 64;
constexpr size_t kLongestStopText = 1024;

Message invalid_stop() {
  return message("stop_invalid", "stop must be up to {count} texts, each of 1 to {bytes} bytes of UTF-8.",
                 kMostStopTexts, with_commas(kLongestStopText));
}

bool is_valid_stop(const std::vector<std::string>& texts) {
  return texts.size() <= kMostStopTexts && std::ranges::all_of(texts, [](const std::string& each) {
           return !each.empty() && each.size() <= kLongestStopText && text::valid_prefix(each) == each.size();
         });
}

// One text may be given without a list.
std::vector<std::string> read_stop(Json given, InvalidRequest::FieldMessages& faults) {
  if (!given.is_array()) given = given.is_null() ? Json::array() : Json::array({given});
  if (std::ranges::all_of(given, &Json::is_string) && is_valid_stop(given)) return given;
  faults["stop"] = invalid_stop();
  return {};
}

}  // namespace

void check_stop(const std::vector<std::string>& texts) {
  if (!is_valid_stop(texts)) throw InvalidRequest("stop", invalid_stop());
}

int64_t whole_number(std::string_view name, const Json& value, int64_t minimum, int64_t maximum) {
  const Field field{.name = name,
                    .type = FieldType::integer,
                    .minimum = static_cast<double>(minimum),
                    .maximum = static_cast<double>(maximum)};
  return parse_value(field, value);
}

double finite_number(std::string_view name, const Json& value) {
  return parse_value({.name = name, .type = FieldType::number}, value);
}

Device device_named(const Json& value) { return wire::read<Device>(parse_value(*find_field("device"), value)); }

// clang-format off
std::vector<Field> generation_fields(const GenerationLimits& limits) {
  using enum FieldType;
  return {
    {.name = "prompt", .type = text, .help = "The text to continue"},
    {.name = "max_tokens", .type = integer, .help = "The most tokens to make",
     .minimum = 1, .maximum = static_cast<double>(limits.max_tokens)},
    {.name = "temperature", .type = number, .help = "0 takes the likeliest token"},
    {.name = "top_k", .type = integer, .help = "Draw from this many tokens; 0 keeps all", .maximum = kMaxExact},
    {.name = "top_p", .type = number, .help = "Draw from the likeliest tokens that add up to this share",
     .maximum = 1, .above_minimum = true},
    {.name = "seed", .type = integer, .help = "A fresh one unless given", .maximum = kMaxExact, .nullable = true},
    {.name = "device", .type = choice, .help = "Where to generate", .choices = find_field("device")->choices},
    {.name = "ignore_eos", .type = boolean, .help = "Go on past the tokenizer's end token"},
    {.name = "raster", .type = boolean, .help = "Also give the spikes behind the text"},
  };
}
// clang-format on

Json generation_defaults() {
  const GenerateOptions usual;
  return {{"prompt", ""},         {"max_tokens", usual.max_tokens}, {"temperature", usual.temperature},
          {"top_k", usual.top_k}, {"top_p", usual.top_p},           {"seed", nullptr}};
}

Generation read_generation(const Json& given, const GenerationLimits& limits) {
  if (!given.is_object()) fail(ErrorKind::invalid_request, "options_not_object", "The options must be a JSON object.");
  InvalidRequest::FieldMessages faults;
  Json values = generation_defaults();
  Json others = given;
  others.erase("stop");
  values.update(parse_values(generation_fields(limits), others, faults));
  const std::vector<std::string> stop = read_stop(given.value("stop", Json()), faults);
  if (std::ssize(values["prompt"].get_ref<const std::string&>()) > limits.prompt_bytes) {
    faults["prompt"] =
        message("prompt_too_long", "prompt must be text of up to {maximum} bytes.", with_commas(limits.prompt_bytes));
  }
  if (!faults.empty()) throw InvalidRequest(std::move(faults));
  return {.prompt = values["prompt"],
          .options = {.max_tokens = values["max_tokens"],
                      .temperature = values["temperature"],
                      .top_k = values["top_k"],
                      .top_p = values["top_p"],
                      .seed = wire::read<std::optional<int64_t>>(values["seed"]),
                      .stop = stop,
                      .ignore_eos = values.value("ignore_eos", false)},
          .device = wire::read<std::optional<Device>>(values["device"]),
          .raster = values.value("raster", false)};
}

void check_page(const Page& page) {
  whole_number("limit", page.limit, 1, kMaxPageSize);
  whole_number("offset", page.offset, 0, kMaxExact);
}

}  // namespace spikefit::api
