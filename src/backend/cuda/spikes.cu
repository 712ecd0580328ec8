// The operations that only move, silence or count spikes.

#include "backend/cuda/launch.cuh"
#include "backend/cuda/operations.h"
#include "backend/cuda/spikes.cuh"
#include "backend/dropout.h"

namespace spikefit::cuda {
namespace {

// An item is an octet of a row.
template <Format F, typename Stored>
struct UnpackSpikes {
  using Team = OneThread;
  Stored spikes;
  Numbers<F> operands;

  Items items() const { return {spikes.rows, spikes.octets()}; }
  Cost cost() const { return {bytes_of(spikes, operands)}; }

  __device__ void operator()(int row, int octet) const {
    store(operands, row, octet, to_operands<F>(fetch(spikes, row, octet)));
  }
};

// An item is an octet of a row. One octet can hold channels of two tokens, so the shift is a pass of its own.
template <typename Stored>
struct ShiftSpikes {
  using Team = OneThread;
  Stored own;
  Stored shifted;
  Stored carry;
  int seq_len;
  int time_steps;

  Items items() const { return {own.rows, padded_octets(own)}; }
  Cost cost() const { return {bytes_of(own, shifted, carry, carry)}; }

  __device__ void operator()(int row, int octet) const {
    const uint32_t late = columns_below(own.columns / 2, octet);
    const auto now = fetch(own, row, octet);
    std::remove_const_t<decltype(now)> before;
    if (carry) {
      before = fetch(carry, row, octet);
      store(carry, row, octet, now);
    } else if (late != 0 && row % (time_steps * seq_len) >= time_steps) {
      before = fetch(own, row - time_steps, octet);
    }
    store(shifted, row, octet, blend(late, before, now));
  }
};

// An item is an octet of a token.
template <typename Stored>
struct DropSpikes {
  using Team = OneThread;
  Stored spikes;
  BitRows kept;
  const DropoutStep* step;
  const int32_t* repeat;
  op::Drop op;

  Items items() const { return {kept.rows, padded_octets(kept)}; }
  Cost cost() const { return {bytes_of(spikes, spikes, kept)}; }

  __device__ void operator()(int token, int octet) const {
    const int seq_len = static_cast<int>(op.seq_len);
    const int64_t first_window = op.first_window + (repeat != nullptr ? *repeat * op.windows_per_repeat : 0);
    const uint32_t key = token_key(*step, op.layer, first_window + token / seq_len, token % seq_len);
    Bits keeps;
    for (int i = 0; i < 8; ++i) keeps.bits |= mix_bits(key + 8 * octet + i) >= op.threshold ? 1U << i : 0;
    store(kept, token, octet, keeps);
    const int time_steps = spikes.rows / kept.rows;
    for (int row = token * time_steps; row < (token + 1) * time_steps; ++row) {
      const auto fired = fetch(spikes, row, octet);
      store(spikes, row, octet, blend(keeps.bits, fired, decltype(fired){}));
    }
  }
};

// An item is a stretch of the tensor's bytes. Whole numbers add up alike in any order, so each is added atomically.
struct SumSpikes {
  using Team = OneWarp<>;
  static constexpr int kOctetsPerItem = 512;
  Run<Format::i8> bytes;
  bool bits;
  unsigned long long* sum;

  Items items() const { return {divide_up(bytes.octets(), kOctetsPerItem)}; }
  Cost cost() const { return {bytes.bytes()}; }

  __device__ void operator()(int item, int /*part*/) const {
    uint32_t own = 0;
#pragma unroll 4
    for (int turn = 0; turn < kOctetsPerItem / kWarp; ++turn) {
      const int64_t octet = int64_t{item} * kOctetsPerItem + turn * kWarp + lane();
      if (octet >= bytes.octets()) break;
      const Packed<Format::i8> packed = fetch(bytes, octet);
      for (int i = 0; i < 8; ++i) own += bits ? 0 : packed.get(i);
      own += bits ? count_bits(packed.words[0]) + count_bits(packed.words[1]) : 0;
    }
    const float total = warp_sum(static_cast<float>(own));  // Exact: under 2^20.
    if (lane() == 0) atomic_add(sum, static_cast<unsigned long long>(total));
  }
};

// An item is a byte.
struct AppendRows {
  using Team = OneThread;
  const std::byte* rows;
  int64_t count;
  std::byte* cache;
  const int32_t* position;

  Items items() const { return {count}; }
  Cost cost() const { return {2 * count}; }

  __device__ void operator()(int byte, int /*part*/) const { cache[*position * count + byte] = rows[byte]; }
};

}  // namespace

View queue_unpack(const Context& context, const Tensor& spikes, const Tensor& room) {
  if (!needs_unpacking(spikes)) return context[spikes];
  const View operands = context[room].slice(0, spikes.rows).part(0, spikes.columns);
  context.with_operand([&]<Format F>() {
    if (spikes.type == DType::bit) return launch(context, UnpackSpikes<F, BitRows>{context[spikes], operands});
    launch(context, UnpackSpikes<F, Numbers<Format::i8>>{context[spikes], operands});
  });
  return operands;
}

void queue_shift(const Context& context, const op::Encode& op, const Tensor& unshifted) {
  with_spikes(context, unshifted, [&]<typename Stored>() {
    launch(context, ShiftSpikes<Stored>{context[unshifted], context[op.neurons.spikes], context[op.carry],
                                        static_cast<int>(op.seq_len), static_cast<int>(op.neurons.time_steps)});
  });
}

void queue(const Context& context, const op::Drop& op, const Tensor& /*scratch*/) {
  with_spikes(context, op.spikes, [&]<typename Stored>() {
    launch(context, DropSpikes<Stored>{context[op.spikes], context[op.kept], context.at<DropoutStep>(op.step),
                                       context.repeat, op});
  });
}

void queue(const Context& context, const op::CountSpikes& op, const Tensor& /*scratch*/) {
  if (!needs_unpacking(op.spikes)) throw std::logic_error("Only bits and counts can be counted.");
  launch(context, SumSpikes{{context.at<std::byte>(op.spikes), op.spikes.bytes()},
                            op.spikes.type == DType::bit,
                            context.at<unsigned long long>(op.count)});
}

void queue(const Context& context, const op::Append& op, const Tensor& /*scratch*/) {
  launch(context, AppendRows{context.at<std::byte>(op.rows), op.rows.bytes(), context.at<std::byte>(op.cache),
                             context.at<int32_t>(op.position)});
}

}  // namespace spikefit::cuda
