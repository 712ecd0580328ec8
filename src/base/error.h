#pragma once

#include <fmt/base.h>

#include <cerrno>
#include <filesystem>

#include "spikefit/error.h"

namespace spikefit {

[[noreturn]] void fail_with(ErrorKind kind, fmt::string_view format, fmt::format_args args);

// Throws an Error with a formatted sentence.
template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format, const Args&... args) {
  fail_with(kind, format, fmt::make_format_args(args...));
}

// Throws "Cannot <action> <path>: <cause>." A full disk or quota is `disk_full`; all else is `io`.
[[noreturn]] void fail_on_file(std::string_view action, const std::filesystem::path& path, int code = errno);

}  // namespace spikefit
