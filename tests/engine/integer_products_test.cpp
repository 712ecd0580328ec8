#include "backend/cpu/integer_products.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <random>
#include <vector>

#include "backend/layout/cpu.h"

namespace spikefit::cpu {
namespace {

using Draw = std::function<float()>;

// Neither side is a whole number of vectors, blocks or runs.
constexpr int64_t kRows = 263, kColumns = 139, kDepth = 2 * kRunDepth + 45, kPitch = kColumns + 3;

// The root mean square of the product's error, as a share of the product's own, at worst over the ways to store it.
template <typename T>
double error_of(Rounding rounding, const Draw& draw_a, const Draw& draw_b) {
  struct alignas(64) Workspace {
    std::byte bytes[kLibraryBytes];
  };
  const auto workspace = std::make_unique<Workspace>();
  std::vector<T> a(kRows * kDepth), b(kDepth * kColumns);
  for (T& value : a) value = static_cast<T>(draw_a());
  for (T& value : b) value = static_cast<T>(draw_b());
  double worst = 0;
  for (int way = 0; way < 4; ++way) {
    const ProductShape shape{.m = kRows,
                             .n = kColumns,
                             .k = kDepth,
                             .input = sizeof(T) == 1 ? DType::i8 : DType::f32,
                             .a = way / 2 == 0 ? Strides{kDepth, 1} : Strides{1, kRows},
                             .b = way % 2 == 0 ? Strides{kColumns, 1} : Strides{1, kDepth},
                             .c = {kPitch, 1},
                             .accumulate = way % 3 == 0,
                             .rounding = rounding};
    std::vector<float> c((kRows + 1) * kPitch, 5);
    multiply_integers(shape, a.data(), b.data(), c.data(), workspace->bytes);
    double errors = 0, squares = 0;
    for (int64_t at = 0; at < std::ssize(c); at += 13) {
      const int64_t row = at / kPitch, column = at % kPitch;
      const bool inside = row < kRows && column < kColumns;
      double sum = 0;
      for (int64_t k = 0; inside && k < kDepth; ++k) {
        sum += static_cast<double>(a[row * shape.a.row + k * shape.a.column]) *
               static_cast<double>(b[k * shape.b.row + column * shape.b.column]);
      }
      EXPECT_TRUE(inside || c[at] == 5);
      errors += std::pow(c[at] - sum - (shape.accumulate || !inside ? 5 : 0), 2);
      squares += sum * sum;
    }
    if (!(std::sqrt(errors / squares) <= worst)) worst = std::sqrt(errors / squares);
  }
  return worst;
}

class IntegerProducts : public testing::Test {
 protected:
  void SetUp() override {
    if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "It needs AVX2";
  }

  std::mt19937 random_{1};
  Draw normal_ = [this] { return std::normal_distribution<float>()(random_); };
};

TEST_F(IntegerProducts, AreNearTheProductOfFloats) {
  EXPECT_LT(error_of<float>(Rounding::shorts, normal_, normal_), 2e-4);
  EXPECT_LT(error_of<float>(Rounding::bytes, normal_, normal_), 0.025);
  EXPECT_LT(error_of<float>(Rounding::shares, [&] { return std::exp(normal_()); }, normal_), 0.03);
}

// Lines that point the same way have the largest sums that their norms allow.
TEST_F(IntegerProducts, DoNotOverflow) {
  for (const float b : {3.0F, -3.0F}) {
    const Draw one = [] { return 1; }, other = [=] { return b; };
    EXPECT_LT(error_of<float>(Rounding::shorts, one, other), 1e-3);
    EXPECT_LT(error_of<float>(Rounding::bytes, one, other), 0.025);
    EXPECT_LT(error_of<float>(Rounding::shares, one, other), 0.025);
  }
}

// A pair of large numbers among zeros is what would saturate.
TEST_F(IntegerProducts, DoNotSaturate) {
  const Draw pairs = [at = 0]() mutable { return at++ % kDepth % kRunDepth < 2 ? 1 : 0; };
  EXPECT_LT(error_of<float>(Rounding::bytes, pairs, Draw(pairs)), 0.025);
  EXPECT_LT(error_of<float>(Rounding::shares, pairs, Draw(pairs)), 0.025);
}

TEST_F(IntegerProducts, OfCountsAreExact) {
  for (const unsigned most : {1, 4, 5, 64, 127}) {
    EXPECT_EQ(error_of<int8_t>(Rounding::none, [=] { return most; }, [] { return -127; }), 0) << most;
    const Draw counts = [&] { return random_() % (most + 1); };
    EXPECT_EQ(error_of<int8_t>(Rounding::none, counts, [&] { return static_cast<int>(random_() % 255) - 127; }), 0);
  }
}

// It is deeper than the workspace has room to keep, and the other side changes between the two products.
TEST_F(IntegerProducts, AreTheSameWithASideReused) {
  constexpr int64_t kM = 19, kN = 75, kK = 15 * kRunDepth + 7;
  alignas(64) static std::byte workspace[kLibraryBytes];
  const auto drawn = [&](int64_t lines) {
    std::vector<float> values(lines * kK);
    std::ranges::generate(values, normal_);
    return values;
  };
  const auto a = drawn(kM), b = drawn(kN), other = drawn(kN);
  for (const Rounding rounding : {Rounding::shorts, Rounding::bytes}) {
    const ProductShape shape{kM, kN, kK, DType::f32, {kK, 1}, {kN, 1}, {kN, 1}, false, false, rounding};
    for (const Side side : {Side::a, Side::b}) {
      std::vector<float> expected(kM * kN), c(kM * kN);
      multiply_integers(shape, a.data(), b.data(), expected.data(), workspace);
      multiply_integers(shape, (side == Side::a ? a : other).data(), (side == Side::b ? b : other).data(), c.data(),
                        workspace, {side, false});
      multiply_integers(shape, a.data(), b.data(), c.data(), workspace, {side, true});
      EXPECT_EQ(c, expected);
    }
  }
}

TEST_F(IntegerProducts, KeepWhatIsNotFinite) {
  for (const Rounding rounding : {Rounding::shorts, Rounding::bytes, Rounding::shares}) {
    for (const float bad : {NAN, HUGE_VALF}) {
      for (int64_t place = 0; place < 8; ++place) {
        alignas(64) static std::byte workspace[kLibraryBytes];
        float sides[2][4] = {{1, 1, 1, 1}, {1, 1, 1, 1}}, c = 0;
        sides[place / 4][place % 4] = bad;
        multiply_integers({1, 1, 4, DType::f32, {4, 1}, {1, 1}, {1, 1}, false, false, rounding}, sides[0], sides[1], &c,
                          workspace);
        EXPECT_FALSE(std::isfinite(c));
      }
    }
  }
}

}  // namespace
}  // namespace spikefit::cpu
