#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/files.h"

namespace spikefit::text {

// The bytes of one input file: a range of a file that someone else holds open.
struct Source {
  int descriptor = -1;
  int64_t offset = 0;
  int64_t size = 0;
  std::string name;   // Its ending tells the format.
  std::string label;  // How messages name it.

  // Fewer bytes than asked for means the end.
  size_t read_at(int64_t at, void* data, size_t bytes) const;
  std::string head(size_t bytes) const;
  // Fails as `invalid_request` with "<label> <complaint>".
  [[noreturn]] void refuse(std::string_view complaint) const;
};

// A file with no name, for input that cannot be read twice. The kernel frees it even if the process dies.
class Spool {
 public:
  explicit Spool(fs::path folder);
  void write(const void* data, size_t bytes);
  int64_t size() const { return size_; }
  // From `offset` to the present end.
  Source since(int64_t offset, std::string name, std::string label) const;

 private:
  fs::path folder_;
  Descriptor file_;
  int64_t size_ = 0;
};

// Fails as `too_large` if `bytes` is past the limit.
void check_limit(int64_t bytes, int64_t limit, std::string_view label, std::string_view when);

}  // namespace spikefit::text
