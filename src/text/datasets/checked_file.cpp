#include "text/datasets/checked_file.h"

#include <crc32c/crc32c.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <string>

#include "base/descriptor_io.h"
#include "base/error.h"

namespace spikefit::text {
namespace {

// A window of tokens lies in one or two blocks, so checking it reads little else.
constexpr size_t kBlock = 4096;
// The most blocks that are read at a time.
constexpr size_t kRunBlocks = 64;
constexpr size_t kRunBytes = kRunBlocks * kBlock;

size_t blocks_in(size_t bytes) { return (bytes + kBlock - 1) / kBlock; }

}  // namespace

fs::path checksums_path(const fs::path& path) { return path.native() + ".sums"; }

void CheckedWriter::write(std::string_view bytes) {
  data_.write(bytes);
  while (!bytes.empty()) {
    const size_t size = std::min(bytes.size(), kBlock - block_bytes_);
    checksum_ = crc32c::Extend(checksum_, reinterpret_cast<const uint8_t*>(bytes.data()), size);
    bytes.remove_prefix(size);
    block_bytes_ = (block_bytes_ + size) % kBlock;
    if (block_bytes_ != 0) continue;
    if (finished_.size() == kBlock) flush_checksums();
    finished_.push_back(std::exchange(checksum_, 0));
  }
}

void CheckedWriter::flush_checksums() {
  checksums_.write(finished_.data(), finished_.size() * sizeof(uint32_t));
  finished_.clear();
}

void CheckedWriter::commit_as(const fs::path& path) {
  if (block_bytes_ > 0) finished_.push_back(checksum_);
  flush_checksums();
  checksums_.commit_as(checksums_path(path));
  data_.commit_as(path);
}

void write_checksums(const fs::path& path) {
  InputFile file(path);
  AtomicFile out(checksums_path(path));
  std::string run(kRunBytes, '\0');
  while (const size_t got = file.read(run.data(), run.size())) {
    std::array<uint32_t, kRunBlocks> checksums{};
    for (size_t at = 0; at < got; at += kBlock) {
      checksums.at(at / kBlock) = crc32c::Crc32c(run.data() + at, std::min(kBlock, got - at));
    }
    out.write(checksums.data(), blocks_in(got) * sizeof(uint32_t));
  }
  out.commit();
}

std::optional<CheckedFile> CheckedFile::open(const fs::path& path) {
  std::error_code ignored;
  if (!fs::exists(path, ignored) || !fs::exists(checksums_path(path), ignored)) return std::nullopt;
  CheckedFile file{InputFile(path), InputFile(checksums_path(path))};
  const size_t expected = blocks_in(static_cast<size_t>(file.size_)) * sizeof(uint32_t);
  if (std::cmp_not_equal(file.checksums_.size(), expected)) return std::nullopt;
  return file;
}

// `offset` starts a block, and the bytes end a block or the file.
bool CheckedFile::read_blocks(int64_t offset, char* data, size_t bytes) const {
  std::array<uint32_t, kRunBlocks> expected{};
  const size_t expected_bytes = blocks_in(bytes) * sizeof(uint32_t);
  const auto first = static_cast<int64_t>(static_cast<size_t>(offset) / kBlock * sizeof(uint32_t));
  if (read_fully(data_.descriptor(), offset, data, bytes, data_.path()) < bytes ||
      read_fully(checksums_.descriptor(), first, expected.data(), expected_bytes, checksums_.path()) < expected_bytes) {
    return false;
  }
  for (size_t at = 0; at < bytes; at += kBlock) {
    if (crc32c::Crc32c(data + at, std::min(kBlock, bytes - at)) != expected.at(at / kBlock)) return false;
  }
  return true;
}

bool CheckedFile::read_at(int64_t offset, void* data, size_t bytes) const {
  if (offset < 0 || std::cmp_greater(bytes, size_ - offset)) return false;
  for (char* out = static_cast<char*>(data); bytes > 0;) {
    const size_t lead = static_cast<size_t>(offset) % kBlock;
    size_t size = std::min(bytes / kBlock * kBlock, kRunBytes);
    if (lead == 0 && size > 0) {
      if (!read_blocks(offset, out, size)) return false;
    } else {
      // The blocks at either end are wanted only in part, and have to be read whole.
      std::array<char, 2 * kBlock> edge;
      size = std::min(bytes, edge.size() - lead);
      const int64_t start = offset - static_cast<int64_t>(lead);
      const size_t whole = std::min(blocks_in(lead + size) * kBlock, static_cast<size_t>(size_ - start));
      if (!read_blocks(start, edge.data(), whole)) return false;
      std::memcpy(out, edge.data() + lead, size);
    }
    out += size;
    offset += static_cast<int64_t>(size);
    bytes -= size;
  }
  return true;
}

bool CheckedFile::is_whole() const {
  std::string run(kRunBytes, '\0');
  for (int64_t at = 0; at < size_; at += kRunBytes) {
    if (!read_blocks(at, run.data(), std::min(kRunBytes, static_cast<size_t>(size_ - at)))) return false;
  }
  return true;
}

struct MendingFile::Shared {
  CheckedFile file;
  Mend mend;
  std::mutex mutex;
};

MendingFile::MendingFile(CheckedFile file, Mend mend)
    : size_(file.size()), shared_(new Shared{std::move(file), std::move(mend), {}}) {}

void MendingFile::read_at(int64_t offset, void* data, size_t bytes) const {
  const std::lock_guard lock(shared_->mutex);
  CheckedFile& file = shared_->file;
  if (file.read_at(offset, data, bytes)) return;
  file = shared_->mend();
  if (file.size() == size_ && file.read_at(offset, data, bytes)) return;
  fail(ErrorKind::damaged, "damaged_again", "{path} is damaged, even after it was written again. Check the disk.",
       file.path().string());
}

}  // namespace spikefit::text
