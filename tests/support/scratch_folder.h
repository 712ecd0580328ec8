#pragma once

#include "base/files.h"
#include "base/hash.h"

namespace spikefit {

// A new folder that is removed with the test.
class ScratchFolder {
 public:
  ScratchFolder() { make_folder(path_); }
  ScratchFolder(const ScratchFolder&) = delete;
  ~ScratchFolder() { fs::remove_all(path_); }

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

  // Writes a file inside, with its folders, and returns its path.
  fs::path write(const fs::path& name, std::string_view content) const {
    make_folder((path_ / name).parent_path());
    write_file(path_ / name, content);
    return path_ / name;
  }

 private:
  fs::path path_ = fs::temp_directory_path() / ("spikefit-test-" + random_hex(8));
};

}  // namespace spikefit
