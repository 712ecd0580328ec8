// Attention on the card, against the CPU's. Under `mixed`, heads of up to 128 channels, by eights, take tensor cores.

#include "cuda/rig.h"

namespace spikefit {
namespace {

struct Attention : OnCard {
  void compare(int64_t windows, op::Heads heads, int64_t head_size, double rate = 0.3, Coding coding = Coding::spikes) {
    heads.unit = unit_of(coding);
    SCOPED_TRACE(testing::Message() << "head size " << head_size << ", seq_len " << heads.seq_len);
    Rig::compare(precision(), [&](Rig& rig) {
      const int64_t rows = windows * heads.seq_len * heads.time_steps;
      const int64_t d = heads.count * head_size;
      const Tensor qkv = rig.spikes(coding, rows, 3 * d, rate);
      const Tensor saved = rig.attention_saved(rows, d, heads.count);
      const Tensor read = rig.output("read", rows, d, rig.formats.current);
      rig.emit(op::Attention{qkv, heads, read, saved});
      rig.emit(op::AttentionBackward{qkv, heads, saved, rig.random(rows, d, rig.formats.operand),
                                     rig.output("qkv gradient", rows, 3 * d, rig.formats.operand), read});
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

TEST_P(Attention, EachCodingOverSeveralTiles) {
  if (!on_real_card()) GTEST_SKIP() << "It would take the host harness too long.";
  for (const Coding coding : kCodings) compare(2, {4, 200, coding == Coding::spikes ? 2 : 1}, 64, 0.2, coding);
}

// The first head reaches one tile back, and the last reads all.
TEST_P(Attention, FarKeys) { compare(1, {3, 140, 1}, 8); }

TEST_P(Attention, ScoresThatWouldOverflow) { compare(1, {1, 5, 1}, 1024, 0.98); }

TEST_P(Attention, CountsAndRealValues) {
  for (const Coding coding : {Coding::counts, Coding::values}) {
    compare(2, {3, 7, 1}, 11, 0.4, coding);
    compare(1, {2, 70, 1}, 24, 0.4, coding);
    for (const int64_t head_size : {64, 72}) compare(1, {1, 17, 1}, head_size, 0.4, coding);
  }
}

// A key 130 places back outweighs all the nearer ones, which no spike or count could.
TEST_P(Attention, RealValuesReachAnyKey) {
  Rig::compare(precision(), [](Rig& rig) {
    Rig::Values qkv(131 * 24);
    qkv[8] = qkv[130 * 24] = 16;
    qkv[16] = 1;
    rig.emit(op::Attention{
        rig.given(131, 24, rig.formats.operand, qkv), {1, 131, 1}, rig.output("read", 131, 8, rig.formats.current)});
  });
}

TEST_P(Attention, WithNothingSaved) {
  Rig::compare(precision(), [](Rig& rig) {
    rig.emit(op::Attention{rig.spikes(10, 3 * 64), {2, 5, 2}, rig.output("read", 10, 64, rig.formats.current)});
  });
}

TEST_P(Attention, FromACache) {
  Rig::compare(precision(), [](Rig& rig) {
    for (const Coding coding : kCodings) {
      const int64_t steps = coding == Coding::spikes ? 3 : 1;
      for (const auto& [token, d] : {std::pair{0.0F, 48}, {31.0F, 48}, {32.0F, 33}, {69.0F, 48}}) {
        const Tensor cache = rig.checked_spikes("cache", rig.spikes(coding, 70 * steps, 3 * d));
        const Tensor position = rig.given(1, 1, DType::i32, {token});
        rig.emit(op::Append{rig.spikes(coding, steps, 3 * d), cache, position});
        rig.emit(op::Attention{
            cache, {3, 70, steps, unit_of(coding)}, rig.output("read", steps, d, rig.formats.current), {}, position});
      }
    }
  });
}

SPIKEFIT_TEST_EACH_MODE(Attention);

}  // namespace
}  // namespace spikefit
