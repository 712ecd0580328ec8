#pragma once

#include <span>
#include <string_view>

namespace spikefit {

// One file of the built web page.
struct PageFile {
  std::string_view path;  // "/" for the page itself. Every other path holds a hash of its content.
  std::string_view media_type;
  std::string_view bytes;
  std::string_view gzip;  // The same bytes, compressed.
};

// Empty in a sanitized build.
std::span<const PageFile> page_files();

}  // namespace spikefit
