#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

namespace spikefit {

// Token ids that are stored elsewhere, as unsigned little-endian numbers of 1, 2 or 4 bytes.
struct TokenView {
  std::function<void(int64_t offset, std::span<std::byte> out)> read;  // Fills `out` with the stored bytes.
  int64_t count = 0;
  int width = 1;
  int64_t start = 0;  // Of this view, in ids.

  TokenView slice(int64_t first, int64_t length) const { return {read, length, width, start + first}; }

  // Fills `out` with the ids from `first` on.
  void copy(int64_t first, std::span<int32_t> out) const {
    if (width == 4) return read((start + first) * width, std::as_writable_bytes(out));
    width == 1 ? widen<uint8_t>(start + first, out) : widen<uint16_t>(start + first, out);
  }

 private:
  template <typename Stored>
  void widen(int64_t first, std::span<int32_t> out) const {
    std::array<Stored, 4096> ids;
    for (size_t done = 0; done < out.size(); done += ids.size()) {
      const std::span piece(ids.data(), std::min(ids.size(), out.size() - done));
      read((first + static_cast<int64_t>(done)) * width, std::as_writable_bytes(piece));
      std::ranges::copy(piece, &out[done]);
    }
  }
};

}  // namespace spikefit
