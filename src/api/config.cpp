// What describes the product and its host, and the shape of an error.
#include <nlohmann/json.hpp>

#include "api/local.h"
#include "api/options.h"
#include "capacity/report.h"
#include "jobs/home.h"
#include "jobs/launch/admission.h"
#include "jobs/store/record.h"
#include "jobs/store/storage.h"
#include "request/request.h"
#include "request/values.h"
#include "text/datasets/dataset.h"

namespace spikefit::api {
namespace {

Json describe(const Field& field) {
  constexpr std::array kTypes = {"integer", "number", "choice", "text"};
  const auto or_null = [](const auto& value) { return value.empty() ? Json() : Json(value); };
  const bool numeric = field.type == FieldType::integer || field.type == FieldType::number;
  const auto limit = [&](double value) {
    return field.type == FieldType::number ? Json(value) : Json(static_cast<int64_t>(value));
  };
  const bool bounded = field.maximum < std::numeric_limits<double>::max();
  return {{"name", field.name},
          {"flag", field.flag()},
          {"type", kTypes.at(static_cast<size_t>(field.type))},
          {"help", field.help},
          {"valid", field.valid_values()},
          {"default", get_field(Request(), field)},
          {"default_rule", or_null(field.default_rule)},
          {"minimum", numeric ? limit(field.minimum) : Json()},
          {"maximum", bounded ? limit(field.maximum) : Json()},
          {"above_minimum", field.above_minimum},
          {"choices", or_null(field.choices)},
          {"pattern", or_null(field.pattern)},
          {"nullable", field.nullable},
          {"primary", field.primary},
          {"inherited", field.inherited},
          {"size", field.size}};
}

}  // namespace

fs::path home() { return jobs::make_home(); }

Json error_json(const std::exception& error, Language language) {
  const Job::Failure failure = jobs::failure_of(error);
  Json detail = {{"message", failure.message}, {"kind", to_string(failure.kind)}};
  if (const auto* invalid = dynamic_cast<const InvalidRequest*>(&error)) detail["fields"] = invalid->fields();
  if (const auto* refusal = dynamic_cast<const DoesNotFit*>(&error)) {
    if (language == Language::japanese) detail["message"] = jobs::kRefusalInJapanese;
    detail["capacity"] = spikefit::to_json(refusal->capacity());
    detail["request"] = spikefit::to_json(refusal->request());
  }
  return {{"detail", std::move(detail)}};
}

Json config() {
  const Device device = default_device();
  const GenerateOptions generation;
  Json fields = Json::array();
  for (const Field& field : request_fields()) fields.push_back(describe(field));
  return {{"version", SPIKEFIT_VERSION},
          {"default_device", to_string(device)},
          {"gpu_found", has_gpu_driver()},
          {"defaults", spikefit::to_json(with_defaults({}, device))},
          {"presets", presets()},
          {"fields", std::move(fields)},
          {"generation",
           {{"prompt", ""},
            {"max_tokens", generation.max_tokens},
            {"temperature", generation.temperature},
            {"top_k", generation.top_k},
            {"top_p", generation.top_p},
            {"seed", nullptr}}},
          {"limits",
           {{"upload_bytes", text::kMaxUploadBytes},
            {"max_tokens", kServerLimits.max_tokens},
            {"prompt_bytes", kServerLimits.prompt_bytes},
            {"page_size", kMaxPageSize}}}};
}

Json devices() { return devices_json(); }

Json clean() {
  jobs::Database store;
  const jobs::Cleaned cleaned = jobs::clean(store);
  return {{"freed_bytes", cleaned.checkpoint_bytes + cleaned.text_bytes + cleaned.leftover_bytes},
          {"checkpoint_bytes", cleaned.checkpoint_bytes},
          {"text_bytes", cleaned.text_bytes},
          {"leftover_bytes", cleaned.leftover_bytes},
          {"busy", cleaned.busy}};
}

}  // namespace spikefit::api
