#include "model/stored.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "base/error.h"
#include "base/random.h"

namespace spikefit {
namespace {

// The most elements that pass through the host at a time, unless one row is longer.
constexpr int64_t kStagedElements = int64_t{1} << 18;

std::string name_of(const Parameter& parameter) {
  const std::string block = parameter.block == Parameter::kNoBlock ? "" : fmt::format("blocks.{}.", parameter.block);
  return fmt::format("{}{}{}", block, parameter.layer, parameter.suffix);
}

// In the file, a vector counts as one column.
int64_t file_rows(const Parameter& parameter) {
  return parameter.transposed || !is_matrix(parameter.role) ? parameter.columns : parameter.rows;
}
int64_t file_columns(const Parameter& parameter) { return parameter.weights.size() / file_rows(parameter); }

// to (columns, rows) = from (rows, columns), for 4-byte elements at any alignment.
void transpose(const void* from, int64_t rows, int64_t columns, void* to) {
  constexpr int64_t kStrip = 16;
  for (int64_t first = 0; first < rows; first += kStrip) {
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = first; row < std::min(rows, first + kStrip); ++row) {
        std::memcpy(static_cast<char*>(to) + 4 * (column * rows + row),
                    static_cast<const char*>(from) + 4 * (row * columns + column), 4);
      }
    }
  }
}

// Calls copy(region, offset on the host in bytes, rows) for each piece of these rows of the file's layout.
template <typename Copy>
void for_pieces(const Parameter& parameter, const Tensor& place, int64_t first, int64_t count, const Copy& copy) {
  const int64_t size = file_columns(parameter);
  if (first < 0 || count < 0 || first + count > file_rows(parameter)) {
    throw Error(ErrorKind::internal, fmt::format("{} has no rows {} to {}.", name_of(parameter), first, first + count));
  }
  const int64_t step = parameter.transposed ? std::max<int64_t>(1, kStagedElements / size) : count;
  for (int64_t done = 0; done < count; done += step) {
    const int64_t rows = std::min(step, count - done), row = first + done;
    const Region region = parameter.transposed ? Region{place.offset + 4 * row, 4 * rows, size, place.row_bytes()}
                                               : Region{place.offset + 4 * row * size, 4 * rows * size};
    copy(region, 4 * done * size, rows);
  }
}

// Box and Muller's pair of standard normal numbers.
std::pair<float, float> normal_pair(uint64_t bits) {
  const float uniform = (static_cast<float>(bits >> 40) + 1) * 0x1p-24F;
  const float angle = static_cast<float>(bits & 0xffffff) * (0x1p-23F * std::numbers::pi_v<float>);
  const float radius = std::sqrt(-2 * std::log(uniform));
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

void draw_row(const Parameter& parameter, uint64_t seed, uint64_t stream, int64_t row, float* out) {
  const int64_t size = parameter.weights.columns;
  if (parameter.role == Role::connections) {
    // Selection sampling gives a uniform subset, in rising order.
    for (int64_t input = 0, taken = 0; taken < size; ++input) {
      const uint64_t bits = random_bits(seed, stream, row * parameter.initializer.choices + input);
      if (random_below(bits, parameter.initializer.choices - input) >= size - taken) continue;
      out[taken++] = std::bit_cast<float>(static_cast<int32_t>(input));
    }
    return;
  }
  for (int64_t column = 0; column < size; column += 2) {
    const auto [a, b] = normal_pair(random_bits(seed, stream, row * size + column));
    out[column] = static_cast<float>(parameter.initializer.mean + parameter.initializer.deviation * a);
    if (column + 1 < size)
      out[column + 1] = static_cast<float>(parameter.initializer.mean + parameter.initializer.deviation * b);
  }
}

}  // namespace

TensorInfo describe(const Parameter& parameter, const Parameters& parameters) {
  TensorInfo info{name_of(parameter), {file_rows(parameter)}, parameter.role == Role::connections};
  if (is_matrix(parameter.role)) info.shape.push_back(file_columns(parameter));
  for (int number = 0; static_cast<Slot>(number) < optimizer_slot(parameters.optimizer.state.size()); ++number) {
    const auto slot = static_cast<Slot>(number);
    if (parameters.in(slot, parameter.role, parameter.weights)) info.slots.push_back(slot);
  }
  return info;
}

void download_rows(Backend& backend, const Parameter& parameter, const Tensor& place, int64_t first, int64_t count,
                   void* out) {
  std::vector<float> staged;
  for_pieces(parameter, place, first, count, [&](const Region& region, int64_t offset, int64_t rows) {
    if (!parameter.transposed) return backend.download(region, static_cast<char*>(out) + offset);
    staged.resize(rows * region.height);
    backend.download(region, staged.data());
    transpose(staged.data(), region.height, rows, static_cast<char*>(out) + offset);
  });
}

void check_index(const Parameter& parameter, int64_t first, int64_t count, const void* in) {
  int32_t previous = -1;
  for (int64_t at = 0; at < count * file_columns(parameter); ++at) {
    int32_t input = 0;
    std::memcpy(&input, static_cast<const char*>(in) + 4 * at, 4);
    if (input <= (at % file_columns(parameter) == 0 ? -1 : previous) || input >= parameter.initializer.choices) {
      fail(ErrorKind::damaged, "bad_sparse_index",
           "Row {row} of {tensor} holds {value}; each row must rise, from 0 to at most {most}.",
           first + at / file_columns(parameter), name_of(parameter), input, parameter.initializer.choices - 1);
    }
    previous = input;
  }
}

void upload_rows(Backend& backend, const Parameter& parameter, const Tensor& place, int64_t first, int64_t count,
                 const void* in) {
  if (parameter.role == Role::connections) check_index(parameter, first, count, in);
  std::vector<float> staged;
  for_pieces(parameter, place, first, count, [&](const Region& region, int64_t offset, int64_t rows) {
    if (!parameter.transposed) return backend.upload(region, static_cast<const char*>(in) + offset);
    staged.resize(rows * region.height);
    transpose(static_cast<const char*>(in) + offset, rows, region.height, staged.data());
    backend.upload(region, staged.data());
  });
}

void draw_tensor(Backend& backend, const Parameter& parameter, size_t number, uint64_t seed, int threads) {
  const Tensor& place = parameter.weights;
  const int64_t step = std::clamp<int64_t>(kStagedElements / place.columns, 1, place.rows);
  std::vector<float> staged(step * place.columns);
  for (int64_t first = 0; first < place.rows; first += step) {
    const Tensor piece = place.slice(first, std::min(step, place.rows - first));
#pragma omp parallel for num_threads(threads)
    for (int64_t row = 0; row < piece.rows; ++row) {
      draw_row(parameter, seed, kFirstTensorStream + number, first + row, &staged[row * place.columns]);
    }
    backend.upload({piece.offset, piece.bytes()}, staged.data());
  }
}

}  // namespace spikefit
