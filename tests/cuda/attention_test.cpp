// Attention on the card, against the CPU's. Under `mixed`, heads of up to 128 channels, by eights, take tensor cores.

#include "cuda/rig.h"

namespace spikefit {
namespace {

struct Attention : OnCard {
  void compare(int64_t windows, op::Heads heads, int64_t head_size, double rate = 0.3) {
    SCOPED_TRACE(testing::Message() << "head size " << head_size << ", seq_len " << heads.seq_len);
    Rig::compare(precision(), [&](Rig& rig) {
      const int64_t rows = windows * heads.seq_len * heads.time_steps;
      const int64_t d = heads.count * head_size;
      const Tensor qkv = rig.spikes(rows, 3 * d, rate);
      const Tensor saved = rig.attention_saved(rows, d, heads.count);
      rig.emit(op::Attention{qkv, heads, rig.output("read", rows, d), saved});
      rig.emit(op::AttentionBackward{qkv, heads, saved, rig.random(rows, d, rig.formats.operand),
                                     rig.output("qkv gradient", rows, 3 * d, rig.formats.operand)});
    });
  }
};

TEST_P(Attention, WindowsTimeStepsAndHeadsStayApart) { compare(2, {2, 19, 2}, 16); }

TEST_P(Attention, HeadsOfEachWidth) {
  for (const int64_t head_size : {40, 64, 72, 128}) compare(1, {2, 33, 1}, head_size);
}

TEST_P(Attention, HeadsOfOddSizes) {
  for (const int64_t head_size : {1, 33, 261}) compare(1, {head_size == 1 ? 9 : 2, 7, 2}, head_size);
}

TEST_P(Attention, LengthsAroundATile) {
  for (const int64_t seq_len : {2, 63, 64, 65}) compare(1, {1, seq_len, 1}, 32);
}

// Each tile is fetched while the one before it is used.
TEST_P(Attention, WideHeadsOverTwoTiles) {
  for (const int64_t head_size : {64, 72}) compare(1, {1, 70, 1}, head_size);
}

// The first head reaches one tile back, and the last reads all.
TEST_P(Attention, FarKeys) { compare(1, {3, 140, 1}, 8); }

TEST_P(Attention, ScoresThatWouldOverflow) { compare(1, {1, 5, 1}, 1024, 0.98); }

TEST_P(Attention, WithNothingSaved) {
  Rig::compare(precision(), [](Rig& rig) {
    rig.emit(op::Attention{rig.spikes(10, 3 * 64), {2, 5, 2}, rig.output("read", 10, 64)});
  });
}

TEST_P(Attention, FromACache) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const float token : {0.0F, 31.0F, 32.0F, 69.0F}) {
      const Tensor cache = rig.checked("cache", rig.spikes(70 * 3, 3 * 48));
      const Tensor position = rig.given(1, 1, DType::i32, {token});
      rig.emit(op::Append{rig.spikes(3, 3 * 48), cache, position});
      rig.emit(op::Attention{cache, {3, 70, 3}, rig.output("read", 3, 48), {}, position});
    }
  });
}

SPIKEFIT_TEST_EACH_MODE(Attention);

}  // namespace
}  // namespace spikefit
