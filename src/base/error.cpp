#include "base/error.h"

#include <fmt/format.h>

#include <array>
#include <system_error>

namespace spikefit {
namespace {

// One field's message is the error's own. Those of several become the arguments of one, named after their fields.
Message joined(const InvalidRequest::FieldMessages& messages) {
  if (messages.size() == 1) return messages.begin()->second;
  Message all{"several_fields", {}, {}};
  for (const auto& [field, each] : messages) {
    all.text += (all.text.empty() ? "" : " ") + each.text;
    all.arguments.push_back({field, each});
  }
  return all;
}

InvalidRequest::FieldMessages without_codes(const InvalidRequest::Fields& fields) {
  InvalidRequest::FieldMessages messages;
  for (const auto& [field, text] : fields) messages[field] = {"other", text, {}};
  return messages;
}

}  // namespace

std::string_view to_string(ErrorKind kind) {
  constexpr std::array names = {
      "invalid_request", "does_not_fit", "not_found", "conflict",    "too_large", "out_of_memory", "cuda_unavailable",
      "diverged",        "disk_full",    "damaged",   "unavailable", "io",        "killed",        "internal"};
  static_assert(names.size() == static_cast<size_t>(ErrorKind::internal) + 1);
  return names.at(static_cast<size_t>(kind));
}

InvalidRequest::InvalidRequest(FieldMessages messages)
    : Error(ErrorKind::invalid_request, joined(messages)), messages_(std::move(messages)) {
  for (const auto& [field, each] : messages_) fields_[field] = each.text;
}

InvalidRequest::InvalidRequest(const Fields& fields) : InvalidRequest(without_codes(fields)) {}

void fail_on_file(std::string_view action, const std::filesystem::path& path, int code) {
  const std::string cause = std::generic_category().message(code);
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
    fail(ErrorKind::disk_full, "disk_full", "Cannot {action} {path}: {cause}.", action, path.string(), cause);
  }
  fail(ErrorKind::io, "file_error", "Cannot {action} {path}: {cause}.", action, path.string(), cause);
}

}  // namespace spikefit
