#include "plain_memory.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace spikefit {
namespace {

// Whether `part` is some of the rows of `whole`.
bool holds(const Tensor& whole, const Tensor& part) {
  const int64_t into = part.offset - whole.offset;
  return whole && whole.type == part.type && whole.columns == part.columns && into >= 0 &&
         into % whole.row_bytes() == 0 && into + part.bytes() <= whole.bytes();
}

bool same(const Tensor& a, const Tensor& b) { return holds(a, b) && a.rows == b.rows; }

int64_t address(const Tensor& tensor, int64_t row, int64_t column) {
  if (row < 0 || row >= tensor.rows || column < 0 || column >= tensor.columns)
    throw std::out_of_range("no such element");
  const int64_t along = tensor.type == DType::bit ? column / 8 : tensor.row_bytes() / tensor.columns * column;
  return tensor.offset + row * tensor.row_bytes() + along;
}

template <typename T>
T read(const std::byte& at) {
  T value;
  std::memcpy(&value, &at, sizeof value);
  return value;
}

template <typename T>
void write(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

float decode(std::span<const std::byte> bytes, const Tensor& tensor, int64_t row, int64_t column) {
  const std::byte& at = bytes[address(tensor, row, column)];
  switch (tensor.type) {
    case DType::f32:
      return read<float>(at);
    case DType::half:
      return std::bit_cast<float>(uint32_t{read<uint16_t>(at)} << 16);
    case DType::i8:
      return read<int8_t>(at);
    case DType::i32:
      return static_cast<float>(read<int32_t>(at));
    case DType::i64:
      return static_cast<float>(read<int64_t>(at));
    default:
      return static_cast<float>(read<uint8_t>(at) >> column % 8 & 1);
  }
}

}  // namespace

PlainMemory::PlainMemory(std::vector<std::byte> initial, int64_t transient)
    : bytes(std::move(initial)), owners_(bytes.size() - transient), transient_(transient) {}

float PlainMemory::get(const Tensor& tensor, int64_t row, int64_t column) const {
  const int64_t at = address(tensor, row, column);
  const Tensor& owner = at < transient_ ? tensor : writers_[owners_.at(at - transient_)];
  if (!holds(owner, tensor) && !holds(tensor, owner)) {
    throw std::logic_error("a live buffer was overwritten at byte " + std::to_string(at));
  }
  return decode(bytes, tensor, row, column);
}

void PlainMemory::claim(const Tensor& tensor) {
  if (tensor.offset + tensor.bytes() > std::ssize(bytes)) throw std::out_of_range("a buffer is outside the arena");
  if (tensor) own(tensor, tensor.offset, tensor.bytes());
}

void PlainMemory::own(const Tensor& tensor, int64_t at, int64_t count) {
  if (at < transient_) return;
  if (!same(writers_.back(), tensor)) writers_.push_back(tensor);
  std::fill_n(owners_.begin() + (at - transient_), count, writers_.size() - 1);
}

void PlainMemory::expect_claimed(const Tensor& tensor) const {
  for (int64_t column = 0; tensor && column < tensor.columns; column += 64) get(tensor, 0, column);
}

void PlainMemory::set(const Tensor& tensor, int64_t row, int64_t column, double value) {
  const int64_t at = address(tensor, row, column);
  if (std::ranges::none_of(written_, [&](const Tensor& known) { return same(known, tensor); })) {
    written_.push_back(tensor);
  }
  std::byte& place = bytes.at(at);
  const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
  switch (tensor.type) {
    case DType::f32:
      write(&place, bits);
      break;
    case DType::half:
      write(&place, static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16));
      break;
    case DType::i8:
      write(&place, static_cast<int8_t>(value));
      break;
    case DType::i32:
      write(&place, static_cast<int32_t>(value));
      break;
    case DType::i64:
      write(&place, static_cast<int64_t>(value));
      break;
    default:
      place = (place & ~(std::byte{1} << column % 8)) | (value != 0 ? std::byte{1} << column % 8 : std::byte{});
  }
  const int64_t size = tensor.type == DType::bit ? 1 : tensor.row_bytes() / tensor.columns;
  own(tensor, at, size);
}

std::string PlainMemory::take_differences(std::span<const std::byte> other, std::vector<Tensor> ignored,
                                          double tolerance, double flipped_share) {
  std::string found;
  for (const Tensor& tensor : std::exchange(written_, {})) {
    ignored.push_back(tensor);
    double largest = 0, wrong = 0;
    for (int64_t at = 0; at < tensor.size(); ++at) {
      largest = std::max<double>(largest, std::abs(decode(bytes, tensor, at / tensor.columns, at % tensor.columns)));
    }
    const double within = tensor.type == DType::i8     ? 1
                          : tensor.type == DType::half ? largest / 100
                          : tensor.type == DType::f32  ? largest * tolerance
                                                       : 0;
    Tensor padded = tensor;
    if (tensor.type == DType::bit) padded.columns = tensor.row_bytes() * 8;
    for (int64_t at = 0; at < padded.size(); ++at) {
      const int64_t row = at / padded.columns, column = at % padded.columns;
      const float actual = decode(other, padded, row, column);
      if (column >= tensor.columns && actual != 0) found = "a row of spikes is not padded with zeros. ";
      if (column < tensor.columns && !(std::abs(actual - decode(bytes, tensor, row, column)) <= within)) ++wrong;
    }
    if (wrong > std::ceil(flipped_share * static_cast<double>(tensor.size()))) {
      found += std::to_string(wrong) + " of " + std::to_string(tensor.size()) + " numbers are wrong. ";
    }
  }
  for (const Tensor& tensor : ignored)
    std::copy_n(other.begin() + tensor.offset, tensor.bytes(), bytes.begin() + tensor.offset);
  if (std::memcmp(bytes.data(), other.data(), bytes.size()) != 0) found += "it wrote outside its outputs. ";
  return found;
}

}  // namespace spikefit
