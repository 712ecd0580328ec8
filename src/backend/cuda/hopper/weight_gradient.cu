// The weights' gradients, in bf16. Spikes are unpacked on their way into shared memory. A matrix has too few tiles to
// fill the card, so the rows are split into parts, whose products a second kernel adds up in order.

#include "backend/cuda/hopper/operations.h"
#include "backend/cuda/hopper/pipeline.cuh"
#include "backend/cuda/spikes.cuh"

namespace spikefit::cuda::hopper {
namespace {

constexpr int kStageRows = 64;

// A tile is of one part's product.
template <typename Stored, typename Held>
struct MultiplyTransposed {
  using Shared = Ring<4>;
  Boxes gradient;
  View spikes;
  int outputs;
  int parts;
  float* products;  // (parts, inputs, outputs)

  int across = static_cast<int>(divide_up(outputs, kTileColumns));
  int per_part = across * static_cast<int>(divide_up(spikes.columns, kTileRows));
  int stages = static_cast<int>(divide_up(spikes.rows, kStageRows));

  SPIKEFIT_HOST_DEVICE int tiles() const { return parts * per_part; }
  Cost cost() const {
    const int64_t weights = int64_t{spikes.columns} * outputs;
    return {spikes.bytes() + 2 * int64_t{spikes.rows} * outputs + 4 * parts * weights, 2 * spikes.rows * weights};
  }

  __device__ int first_stage(int part) const { return static_cast<int>(int64_t{stages} * part / parts); }
  __device__ int first_input(int tile) const { return tile % per_part / across * kTileRows; }
  __device__ int first_output(int tile) const { return tile % across * kTileColumns; }

  // The loaders take the stages in turn, so that each has time to wait for its spikes.
  __device__ void load(int loader, Shared& ring) const {
    const int own_row = thread_in_block() % kWarpgroup / 16, own_octet = thread_in_block() % 16;
    unsigned turn = 0;
    for_own_tiles(tiles(), [&](int tile, int) {
      const int octet = first_input(tile) / 8 + own_octet, first_byte = 2 * first_output(tile);
      const int end = first_stage(tile / per_part + 1);
      for (int at = first_stage(tile / per_part); at < end; ++at, ++turn) {
        if (turn % kFirstMultiplier != loader) continue;
        Held fired[kStageRows / 8];
#pragma unroll
        for (int n = 0; n < kStageRows / 8; ++n) {
          const int row = at * kStageRows + 8 * n + own_row;
          if (row < spikes.rows && octet < spikes.octets()) fired[n] = Held{spikes.row<Stored>(row)[octet]};
        }
        const auto copy = [&](Stage& stage, Barrier& arrived) {
          for (int panel = 0; panel < 4; ++panel) {
            gradient.copy(at * kStageRows, first_byte + panel * kPanelRowBytes,
                          stage.right + panel * kStageRows * kPanelRowBytes, arrived);
          }
        };
        ring.fill(turn, sizeof(Stage::right), copy, [&](Stage& stage) {
#pragma unroll
          for (int n = 0; n < kStageRows / 8; ++n) {
            std::byte* piece = piece_of(stage.left[own_octet / 8], 8 * n + own_row, own_octet % 8);
            *reinterpret_cast<Packed<Format::bf16>*>(piece) = to_operands<Format::bf16>(fired[n]);
          }
        });
      }
    });
  }

  __device__ void multiply(int multiplier, Shared& ring) const {
    const int own_row = 16 * (warp_in_block() - kFirstMultiplier * kWarpsPerGroup) + lane() / 4;
    unsigned turn = 0;
    float sums[128];
    for_own_tiles(tiles(), [&](int tile, int) {
      const int part = tile / per_part;
      ring.multiply_stages(sums, multiplier, turn, first_stage(part + 1) - first_stage(part));
      const int input = first_input(tile) + own_row, output = first_output(tile) + 2 * (lane() % 4);
      if (input >= spikes.columns) return;
      float* to = products + (int64_t{part} * spikes.columns + input) * outputs + output;
#pragma unroll
      for (int n = 0; n < kTileColumns / 8; ++n) {
        if (output + 8 * n >= outputs) break;
        *reinterpret_cast<float2*>(to + 8 * n) = {sums[4 * n], sums[4 * n + 1]};
        *reinterpret_cast<float2*>(to + 8 * n + 8 * outputs) = {sums[4 * n + 2], sums[4 * n + 3]};
      }
    });
  }

  __device__ void operator()(int warpgroup, Shared& ring) const {
    if (warpgroup < kFirstMultiplier) {
      keep_registers<48>();
      load(warpgroup, ring);
    } else {
      take_registers<168>();
      multiply(warpgroup - kFirstMultiplier, ring);
    }
  }
};

// An item is an octet of the gradient.
struct AddParts {
  using Team = OneThread;
  const Packed<Format::f32>* products;
  int parts;
  float scale;
  Run<Format::f32> sums;

  Items items() const { return run_items(sums.octets()); }
  Cost cost() const { return {(parts + 2) * sums.bytes()}; }

  __device__ void operator()(int row, int place) const {
    const int64_t octet = place_in_run(row, place);
    if (octet >= sums.octets()) return;
    const auto before = fetch(sums, octet);
    Octet sum;
#pragma unroll 4
    for (int part = 0; part < parts; ++part) sum += products[part * sums.octets() + octet].unpack();
    store(sums, octet, before.unpack() + scale * sum);
  }
};

// The number of parts, up to `most`, that ends soonest. Writing a tile and adding it costs about as much as 12 stages.
int64_t choose_parts(const Tensor& weights, int64_t rows, int64_t most, int multiprocessors) {
  const int64_t tiles = divide_up(weights.rows, kTileRows) * divide_up(weights.columns, kTileColumns);
  const int64_t stages = divide_up(rows, kStageRows);
  const auto time = [&](int64_t parts) {
    return divide_up(parts * tiles, multiprocessors) * (divide_up(stages, parts) + 12);
  };
  int64_t best = 1;
  for (int64_t parts = 2; parts <= std::min({most, stages, int64_t{32}}); ++parts) {
    if (time(parts) < time(best)) best = parts;
  }
  return best;
}

}  // namespace

bool queue(const Context& context, const op::WeightGradient& op, const Tensor& scratch) {
  const Tensor& sums = op.weight_gradient;
  const Tensor& room = scratch.bytes() > context.workspace.bytes() ? scratch : context.workspace;
  if (!takes(context, op.output_gradient, sums) || !needs_unpacking(op.input) || sums.bytes() > room.bytes())
    return false;
  const auto parts =
      static_cast<int>(choose_parts(sums, op.input.rows, room.bytes() / sums.bytes(), context.multiprocessors));
  const auto multiply = [&]<typename Stored, typename Held>() {
    launch_tiles(context, MultiplyTransposed<Stored, Held>{{context[op.output_gradient], kStageRows},
                                                           context[op.input],
                                                           static_cast<int>(sums.columns),
                                                           parts,
                                                           context.at<float>(room)});
  };
  if (op.input.type == DType::bit) {
    multiply.operator()<uint8_t, Bits>();
  } else {
    multiply.operator()<Packed<Format::i8>, Packed<Format::i8>>();
  }
  launch(context, AddParts{context.at<Packed<Format::f32>>(room), parts, op.unit, context.flat(sums)});
  return true;
}

}  // namespace spikefit::cuda::hopper
