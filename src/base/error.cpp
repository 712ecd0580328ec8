#include "base/error.h"

#include <fmt/format.h>

#include <array>
#include <system_error>

namespace spikefit {
namespace {

std::string joined(const InvalidRequest::Fields& fields) {
  std::string text;
  for (const auto& [field, sentence] : fields) text += (text.empty() ? "" : " ") + sentence;
  return text;
}

}  // namespace

std::string_view to_string(ErrorKind kind) {
  constexpr std::array names = {
      "invalid_request", "does_not_fit", "not_found", "conflict",    "too_large", "out_of_memory", "cuda_unavailable",
      "diverged",        "disk_full",    "damaged",   "unavailable", "io",        "internal"};
  static_assert(names.size() == static_cast<size_t>(ErrorKind::internal) + 1);
  return names.at(static_cast<size_t>(kind));
}

InvalidRequest::InvalidRequest(Fields fields)
    : Error(ErrorKind::invalid_request, joined(fields)), fields_(std::move(fields)) {}

void fail_with(ErrorKind kind, fmt::string_view format, fmt::format_args args) {
  throw Error(kind, fmt::vformat(format, args));
}

void fail_on_file(std::string_view action, const std::filesystem::path& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  fail(full ? ErrorKind::disk_full : ErrorKind::io, "Cannot {} {}: {}.", action, path.string(),
       std::generic_category().message(code));
}

}  // namespace spikefit
