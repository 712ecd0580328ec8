#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct SHA256state_st;

namespace spikefit {

class Sha256 {
 public:
  Sha256();
  void add(const void* data, size_t bytes);
  void add(std::string_view text) { add(text.data(), text.size()); }
  // The digest in lower-case hexadecimal. Call it once.
  std::string finish();

 private:
  std::unique_ptr<SHA256state_st, void (*)(SHA256state_st*)> context_;
};

std::string sha256(std::string_view content);
std::string sha256_of_file(const std::filesystem::path& path);

// This many bytes from the kernel's secure generator, in hexadecimal.
std::string random_hex(size_t bytes);

}  // namespace spikefit
