#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace spikefit::text {

// Some JSON, with its strings taken out and decoded. Nearly all of a corpus is inside strings, which the JSON library
// reads a byte at a time, at about 50 MB/s. This way the library still judges the structure, but sees only "".
class JsonStrings {
 public:
  // `json` is valid UTF-8. False if one of its strings is not valid JSON; the library can then say why.
  bool take_from(std::string_view json);

  // The JSON with every string empty.
  std::string_view structure() const { return structure_; }
  // The strings in order, keys included.
  std::string_view next();
  void rewind() { given_ = 0; }

 private:
  bool decode_string(std::string_view& rest);
  bool decode_escape(std::string_view& rest);

  std::string structure_;
  std::string decoded_;
  std::vector<size_t> ends_;  // Of each string in `decoded_`.
  size_t given_ = 0;
};

}  // namespace spikefit::text
