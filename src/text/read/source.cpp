#include "text/read/source.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/descriptor_io.h"
#include "base/error.h"
#include "base/hash.h"

namespace spikefit::text {

size_t Source::read_at(int64_t at, void* data, size_t bytes) const {
  bytes = std::min(bytes, static_cast<size_t>(std::max<int64_t>(size - at, 0)));
  if (read_fully(descriptor, offset + at, data, bytes, label) < bytes) {
    refuse("file_shrank", "{file} shrank while it was being read.");
  }
  return bytes;
}

std::string Source::head(size_t bytes) const {
  std::string start(std::min(bytes, static_cast<size_t>(size)), '\0');
  read_at(0, start.data(), start.size());
  return start;
}

Spool::Spool(fs::path folder) : folder_(std::move(folder)) {
  make_folder(folder_);
  // NFS has no O_TMPFILE.
  const fs::path path = folder_ / (".spool-" + random_hex(8));
  file_ = Descriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file_) fail_on_file("write to", folder_);
  ::unlink(path.c_str());
}

void Spool::write(const void* data, size_t bytes) {
  write_fully(file_.get(), data, bytes, folder_);
  size_ += static_cast<int64_t>(bytes);
}

Source Spool::since(int64_t offset, std::string name, std::string label) const {
  return {file_.get(), offset, size_ - offset, std::move(name), std::move(label)};
}

}  // namespace spikefit::text
