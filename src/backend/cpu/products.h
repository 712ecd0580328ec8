#pragma once

#include <compare>
#include <cstddef>
#include <map>
#include <memory>
#include <span>

#include "memory/tensor.h"

namespace spikefit::cpu {

// The Highway targets that are within oneDNN's instruction set, so that ONEDNN_MAX_CPU_ISA caps both.
int64_t allowed_vector_targets();

struct Strides {
  int64_t row = 0;
  int64_t column = 1;

  auto operator<=>(const Strides&) const = default;
};

// How far `mixed` may round the two sides of a product of floats. Only integer_products.h does so.
enum class Rounding {
  none,
  shorts,
  bytes,
  shares,  // Bytes, where `a` is not negative and the sum of its many small numbers matters.
};

// c (m, n) = a (m, k) · b (k, n), or += where `accumulate`. c is f32.
struct ProductShape {
  int64_t m, n, k;
  DType input;
  Strides a, b, c;
  bool accumulate;
  bool unsigned_a = false;  // For i8.
  Rounding rounding = Rounding::none;

  auto operator<=>(const ProductShape&) const = default;
};

// One thread's dense products, on oneDNN, within its share of the workspace.
class Products {
 public:
  explicit Products(std::span<std::byte> workspace);
  Products(Products&&) noexcept;
  ~Products();

  // Makes the code for this shape, once. A product that is too deep for the cache, or that would need more workspace on
  // this processor, is done in pieces.
  void prepare(const ProductShape& shape);
  void multiply(const ProductShape& shape, const void* a, const void* b, float* c);

 private:
  struct Product;

  std::span<std::byte> workspace_;
  std::map<ProductShape, std::unique_ptr<Product>> products_;  // Null for one that is done in pieces.
};

}  // namespace spikefit::cpu
