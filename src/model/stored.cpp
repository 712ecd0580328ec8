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
void for_pieces(const StoredTensor& tensor, const Tensor& place, int64_t first, int64_t count, const Copy& copy) {
  const int64_t size = tensor.row_size();
  if (first < 0 || count < 0 || first + count > tensor.info.shape[0]) {
    fail_uncoded(ErrorKind::internal, "{} has no rows {} to {}.", tensor.info.name, first, first + count);
  }
  const int64_t step = tensor.transposed ? std::max<int64_t>(1, kStagedElements / size) : count;
  for (int64_t done = 0; done < count; done += step) {
    const int64_t rows = std::min(step, count - done), row = first + done;
    const Region region = tensor.transposed ? Region{place.offset + 4 * row, 4 * rows, size, place.row_bytes()}
                                            : Region{place.offset + 4 * row * size, 4 * rows * size};
    copy(region, 4 * done * size, rows);
  }
}

void check_index(const StoredTensor& tensor, int64_t first, int64_t count, const void* in) {
  int32_t previous = -1;
  for (int64_t at = 0; at < count * tensor.row_size(); ++at) {
    int32_t input = 0;
    std::memcpy(&input, static_cast<const char*>(in) + 4 * at, 4);
    if (input <= (at % tensor.row_size() == 0 ? -1 : previous) || input >= tensor.inputs) {
      fail_uncoded(ErrorKind::damaged, "Row {} of {} holds {}; each row must rise, from 0 to at most {}.",
                   first + at / tensor.row_size(), tensor.info.name, input, tensor.inputs - 1);
    }
    previous = input;
  }
}

// Box and Muller's pair of standard normal numbers.
std::pair<float, float> normal_pair(uint64_t bits) {
  const float uniform = (static_cast<float>(bits >> 40) + 1) * 0x1p-24F;
  const float angle = static_cast<float>(bits & 0xffffff) * (0x1p-23F * std::numbers::pi_v<float>);
  const float radius = std::sqrt(-2 * std::log(uniform));
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

void draw_row(const StoredTensor& tensor, uint64_t seed, uint64_t stream, int64_t row, float* out) {
  const int64_t size = tensor.place.columns;
  if (tensor.info.is_index) {
    // Selection sampling gives a uniform subset, in rising order.
    for (int64_t input = 0, taken = 0; taken < size; ++input) {
      const uint64_t bits = random_bits(seed, stream, row * tensor.inputs + input);
      if (random_below(bits, tensor.inputs - input) >= size - taken) continue;
      out[taken++] = std::bit_cast<float>(static_cast<int32_t>(input));
    }
    return;
  }
  for (int64_t column = 0; column < size; column += 2) {
    const auto [a, b] = normal_pair(random_bits(seed, stream, row * size + column));
    out[column] = static_cast<float>(tensor.mean + tensor.deviation * a);
    if (column + 1 < size) out[column + 1] = static_cast<float>(tensor.mean + tensor.deviation * b);
  }
}

}  // namespace

std::vector<StoredTensor> stored_tensors(const Spec& spec, const Parameters& parameters) {
  const Request& request = spec.request;
  const int64_t d = request.d_model;
  std::vector<StoredTensor> tensors = {
      {{"readout_mix", {1}}, parameters.readout_mix},
      {.info = {"readout_gain", {d}}, .place = parameters.readout_gain, .mean = 1},
      {.info = {"embedding.weight", {spec.vocab_size, d}}, .place = parameters.embedding, .deviation = 0.1}};
  const auto kinds = layer_kinds(request.architecture);
  for (size_t number = 0; number < parameters.layers.size(); ++number) {
    const Layer& layer = parameters.layers[number];
    const LayerKind& kind = kinds[number % kinds.size()];
    const std::string name = fmt::format("blocks.{}.{}", number / kinds.size(), kind.name);
    const int64_t fan_in = layer.weights.size() / layer.outputs;
    const double dense_deviation = kind.residual ? 0.02 * std::sqrt(2.0 / static_cast<double>(request.num_blocks))
                                                 : 1.5 / std::sqrt(static_cast<double>(d));
    const double sparseness = static_cast<double>(layer.inputs) / static_cast<double>(fan_in);
    tensors.push_back({.info = {name + ".weight", {layer.outputs, fan_in}},
                       .place = layer.weights,
                       .transposed = !layer.index,
                       .deviation = dense_deviation * std::sqrt(sparseness)});
    tensors.push_back({{name + ".bias", {layer.outputs}}, layer.matrix.bias});
    if (!layer.index) continue;
    tensors.push_back(
        {.info = {name + ".index", {layer.outputs, fan_in}, true}, .place = layer.index, .inputs = layer.inputs});
  }
  tensors.push_back({.info = {"head.weight", {spec.vocab_size, d}}, .place = parameters.head, .deviation = 0.02});
  tensors.push_back({{"head.bias", {spec.vocab_size}}, parameters.head_bias});
  return tensors;
}

void download_rows(Backend& backend, const StoredTensor& tensor, const Tensor& place, int64_t first, int64_t count,
                   void* out) {
  std::vector<float> staged;
  for_pieces(tensor, place, first, count, [&](const Region& region, int64_t offset, int64_t rows) {
    if (!tensor.transposed) return backend.download(region, static_cast<char*>(out) + offset);
    staged.resize(rows * region.height);
    backend.download(region, staged.data());
    transpose(staged.data(), region.height, rows, static_cast<char*>(out) + offset);
  });
}

void upload_rows(Backend& backend, const StoredTensor& tensor, const Tensor& place, int64_t first, int64_t count,
                 const void* in) {
  if (tensor.info.is_index) check_index(tensor, first, count, in);
  std::vector<float> staged;
  for_pieces(tensor, place, first, count, [&](const Region& region, int64_t offset, int64_t rows) {
    if (!tensor.transposed) return backend.upload(region, static_cast<const char*>(in) + offset);
    staged.resize(rows * region.height);
    transpose(static_cast<const char*>(in) + offset, rows, region.height, staged.data());
    backend.upload(region, staged.data());
  });
}

void draw_tensor(Backend& backend, const StoredTensor& tensor, size_t number, uint64_t seed, int threads) {
  const Tensor& place = tensor.place;
  const int64_t step = std::clamp<int64_t>(kStagedElements / place.columns, 1, place.rows);
  std::vector<float> staged(step * place.columns);
  for (int64_t first = 0; first < place.rows; first += step) {
    const Tensor piece = place.slice(first, std::min(step, place.rows - first));
#pragma omp parallel for num_threads(threads)
    for (int64_t row = 0; row < piece.rows; ++row) {
      draw_row(tensor, seed, kFirstTensorStream + number, first + row, &staged[row * place.columns]);
    }
    backend.upload({piece.offset, piece.bytes()}, staged.data());
  }
}

}  // namespace spikefit
