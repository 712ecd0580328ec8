// What describes the product and its host, and the shape of an error.
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/local.h"
#include "api/options.h"
#include "capacity/report.h"
#include "jobs/home.h"
#include "jobs/launch/admission.h"
#include "jobs/store/record.h"
#include "request/request.h"
#include "text/datasets/dataset.h"

namespace spikefit::api {

fs::path home() { return jobs::make_home(); }

Json error_json(const std::exception& error, Language language) {
  const Job::Failure failure = jobs::failure_of(error);
  ErrorAnswer::Detail detail{failure.message, std::string(to_string(failure.kind)), failure.code, failure.arguments};
  if (failure.kind == ErrorKind::invalid_request) {
    detail.fields.emplace();
    detail.field_messages.emplace();
    if (const auto* invalid = dynamic_cast<const InvalidRequest*>(&error)) {
      detail.fields.emplace(invalid->fields().begin(), invalid->fields().end());
      detail.field_messages.emplace(invalid->field_messages().begin(), invalid->field_messages().end());
    }
  }
  if (const auto* refusal = dynamic_cast<const DoesNotFit*>(&error)) {
    if (language == Language::japanese) detail.message = jobs::kRefusalInJapanese;
    detail.capacity = refusal->capacity();
    detail.request = refusal->request();
  }
  return wire::write(ErrorAnswer{std::move(detail)});
}

Json config() {
  const Device device = default_device();
  return wire::write(Config{.version = SPIKEFIT_VERSION,
                            .default_device = device,
                            .gpu_found = has_gpu_driver(),
                            .defaults = with_defaults({}, device),
                            .fields = {request_fields().begin(), request_fields().end()},
                            .limits = {.upload_bytes = text::kMaxUploadBytes,
                                       .max_tokens = kServerLimits.max_tokens,
                                       .prompt_bytes = kServerLimits.prompt_bytes,
                                       .page_size = kMaxPageSize}});
}

}  // namespace spikefit::api
