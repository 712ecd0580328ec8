#pragma once

#include <fstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "spikefit/error.h"

namespace spikefit::fuzz {

// A parser under test. `read` throws an Error to refuse its input. Any other exception, or a crash, is a find.
struct Target {
  std::string_view name;
  std::vector<std::string> (*seeds)();  // Inputs that it accepts.
  void (*read)(std::string_view input);

  bool accepts(std::string_view input) const {
    try {
      read(input);
      return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::internal) throw;
      return false;
    }
  }
};

extern const Target kRequest, kModel, kVisibility, kTokens;
inline constexpr const Target* kTargets[] = {&kRequest, &kModel, &kVisibility, &kTokens};

inline void require(bool holds, const char* property) {
  if (!holds) throw std::logic_error(property);
}

// Takes the first byte off the input, as a choice among `count`.
inline size_t take_choice(std::string_view& input, size_t count) {
  if (input.empty()) return 0;
  const auto byte = static_cast<unsigned char>(input[0]);
  input.remove_prefix(1);
  return byte % count;
}

// Unlike write_file(), it does not wait for the disk.
inline void overwrite(const fs::path& path, std::string_view content) {
  std::ofstream(path, std::ios::binary) << content;
}

}  // namespace spikefit::fuzz
