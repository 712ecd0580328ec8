#include "backend/cpu/products.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "backend/cpu/thread_pool.h"

namespace spikefit::cpu {
namespace {

// A transposed right side makes oneDNN copy it, which takes several times this workspace at the full size.
TEST(Kernels, ProductsStayWithinASmallWorkspace) {
  constexpr int64_t m = 70, n = 131, k = 515, kRoom = 48 << 10;
  std::vector<float> a(m * k), b(n * k), c(m * n, 1);
  for (int64_t at = 0; at < m * k; ++at) a[at] = static_cast<float>(at % 7);
  for (int64_t at = 0; at < n * k; ++at) b[at] = static_cast<float>(at % 11);
  std::vector<std::byte> workspace(32 * kRoom, std::byte{42});
  Products products({workspace.data(), kRoom});
  const ProductShape shape{m, n, k, DType::f32, {k, 1}, {1, k}, {n, 1}, false};
  ThreadPool(1).run(false, [&] {
    products.prepare(shape);
    products.multiply(shape, a.data(), b.data(), c.data());
  });
  EXPECT_EQ(std::count(workspace.begin() + kRoom, workspace.end(), std::byte{42}), 31 * kRoom);
  for (int64_t at = 0; at < m * n; at += 5) {
    float sum = 0;
    for (int64_t i = 0; i < k; ++i) sum += a[at / n * k + i] * b[at % n * k + i];
    ASSERT_EQ(c[at], sum) << at;
  }
}

}  // namespace
}  // namespace spikefit::cpu
