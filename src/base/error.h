#pragma once

#include <cerrno>
#include <filesystem>

#include "base/message.h"

namespace spikefit {

// Throws an Error. base/message.h explains the code and the sentence.
template <typename... Args>
[[noreturn]] void fail(ErrorKind kind, std::string_view code, Sentence<sizeof...(Args)> sentence, const Args&... args) {
  throw Error(kind, message(code, sentence, args...));
}

// Throws an InvalidRequest that blames one field of the request, or one option.
template <typename... Args>
[[noreturn]] void fail_field(const std::string& field, std::string_view code, Sentence<sizeof...(Args)> sentence,
                             const Args&... args) {
  throw InvalidRequest(field, message(code, sentence, args...));
}

// Throws "Cannot <action> <path>: <cause>." A full disk or quota is `disk_full`; all else is `io`.
[[noreturn]] void fail_on_file(std::string_view action, const std::filesystem::path& path, int code = errno);

}  // namespace spikefit
