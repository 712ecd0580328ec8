#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/files.h"

namespace spikefit::text {

// The bytes of one input file: a range of an open file, which the Source does not own.
struct Source {
  int descriptor = -1;
  int64_t offset = 0;
  int64_t size = 0;
  std::string name;   // Its ending tells the format.
  std::string label;  // How messages name it.

  // Fewer bytes than asked for means the end.
  size_t read_at(int64_t at, void* data, size_t bytes) const;
  std::string head(size_t bytes) const;
  // Fails as `invalid_request`. The sentence's first argument is the label.
  template <typename... Args>
  [[noreturn]] void refuse(std::string_view code, Sentence<1 + sizeof...(Args)> sentence, const Args&... args) const {
    fail(ErrorKind::invalid_request, code, sentence, label, args...);
  }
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

}  // namespace spikefit::text
