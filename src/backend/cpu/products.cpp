#include "backend/cpu/products.h"

#include <hwy/detect_targets.h>
#include <malloc.h>

#include <array>
#include <dnnl.hpp>

#include "backend/cpu/tilings.h"
#include "base/error.h"

namespace spikefit::cpu {
namespace {

// Each of oneDNN's instruction sets has the bits of those that it includes.
bool has(dnnl_cpu_isa_t wanted) {
  static const auto effective = static_cast<unsigned>(dnnl_get_effective_cpu_isa());
  return (effective & static_cast<unsigned>(wanted)) == static_cast<unsigned>(wanted);
}

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

dnnl::memory::desc describe(int64_t rows, int64_t columns, DType type, Strides strides, bool is_unsigned = false) {
  using Type = dnnl::memory::data_type;
  const Type byte = is_unsigned ? Type::u8 : Type::s8;
  return {{rows, columns},
          type == DType::half ? Type::bf16
          : type == DType::i8 ? byte
                              : Type::f32,
          {strides.row, strides.column}};
}

// A part of a product, and where it starts in each matrix, in elements.
struct Part {
  ProductShape shape;
  int64_t a = 0, b = 0, c = 0;
};

// Calls body(Part) for each piece of a product. A deep one is cut along its depth, and any other in two across its
// longest side.
template <typename Body>
void for_pieces(const ProductShape& whole, const Body& body) {
  if (whole.k > kTileDepth) {
    const Tiles depths(whole.k, 64, kTileDepth);
    for (int64_t tile = 0; tile < depths.count; ++tile) {
      Part part{whole, depths.first(tile) * whole.a.column, depths.first(tile) * whole.b.row};
      part.shape.k = depths.length(tile);
      part.shape.accumulate = whole.accumulate || tile > 0;
      body(part);
    }
    return;
  }
  const int64_t longest = std::max({whole.m, whole.n, whole.k}), half = longest / 2;
  const auto side = whole.m == longest ? &ProductShape::m : whole.n == longest ? &ProductShape::n : &ProductShape::k;
  Part first{whole}, second{whole};
  first.shape.*side = half;
  second.shape.*side = longest - half;
  if (side == &ProductShape::m) {
    second = {second.shape, half * whole.a.row, 0, half * whole.c.row};
  } else if (side == &ProductShape::n) {
    second = {second.shape, 0, half * whole.b.column, half * whole.c.column};
  } else {
    second = {second.shape, half * whole.a.column, half * whole.b.row, 0};
    second.shape.accumulate = true;
  }
  body(first);
  body(second);
}

}  // namespace

bool has_bf16() { return has(dnnl_cpu_isa_avx512_core_bf16); }

bool has_int8() { return has(dnnl_cpu_isa_avx512_core_vnni) || has(dnnl_cpu_isa_avx2_vnni); }

bool has_only_avx2() { return has(dnnl_cpu_isa_avx2) && !has(dnnl_cpu_isa_avx512_core) && !has_int8(); }

int64_t allowed_vector_targets() {
  // A better target has a lower bit.
  if (has_bf16()) return ~int64_t{0};
  if (has(dnnl_cpu_isa_avx512_core)) return ~(HWY_AVX3 - 1);
  return has(dnnl_cpu_isa_avx2) ? ~(HWY_AVX2 - 1) : ~(HWY_SSE4 - 1);
}

struct Products::Product {
  dnnl::stream stream{engine()};
  dnnl::matmul primitive;
  dnnl::memory a, b, c, workspace;
};

Products::Products(std::span<std::byte> workspace) : workspace_(workspace) {}
Products::Products(Products&&) noexcept = default;
Products::~Products() = default;

void Products::prepare(const ProductShape& shape) {
  if (products_.contains(shape)) return;
  const auto prepare_pieces = [&] {
    for_pieces(shape, [&](const Part& part) { prepare(part.shape); });
    products_.emplace(shape, nullptr);
  };
  if (shape.k > kTileDepth) return prepare_pieces();
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  if (shape.accumulate) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  const dnnl::matmul::primitive_desc description(
      engine(), describe(shape.m, shape.k, shape.input, shape.a, shape.unsigned_a),
      describe(shape.k, shape.n, shape.input, shape.b), describe(shape.m, shape.n, DType::f32, shape.c), attributes);
  const size_t needed = description.scratchpad_desc().get_size();
  if (needed > workspace_.size()) {
    if (shape.m * shape.n * shape.k == 1) {
      fail(ErrorKind::internal, "workspace_too_small",
           "A product needs {needed} bytes of workspace, and the plan has {planned}.", needed, workspace_.size());
    }
    return prepare_pieces();
  }
  auto product = std::make_unique<Product>();
  product->primitive = dnnl::matmul(description);
  product->a = {description.src_desc(), engine(), nullptr};
  product->b = {description.weights_desc(), engine(), nullptr};
  product->c = {description.dst_desc(), engine(), nullptr};
  product->workspace = {description.scratchpad_desc(), engine(), workspace_.data()};
  products_.emplace(shape, std::move(product));
  // Generating the code leaves holes in the heap, which for a small model would add up to a twentieth of its memory.
  malloc_trim(0);
}

void Products::multiply(const ProductShape& shape, const void* a, const void* b, float* c) {
  const Product* found = products_.at(shape).get();
  if (found == nullptr) {
    const int64_t size = size_of(shape.input);
    for_pieces(shape, [&](const Part& part) {
      multiply(part.shape, static_cast<const char*>(a) + part.a * size, static_cast<const char*>(b) + part.b * size,
               c + part.c);
    });
    return;
  }
  const Product& product = *found;
  product.a.set_data_handle(const_cast<void*>(a));
  product.b.set_data_handle(const_cast<void*>(b));
  product.c.set_data_handle(c);
  const std::array<dnnl_exec_arg_t, 4> arguments = {{{DNNL_ARG_SRC, product.a.get()},
                                                     {DNNL_ARG_WEIGHTS, product.b.get()},
                                                     {DNNL_ARG_DST, product.c.get()},
                                                     {DNNL_ARG_SCRATCHPAD, product.workspace.get()}}};
  dnnl::error::wrap_c_api(
      dnnl_primitive_execute(product.primitive.get(), product.stream.get(), arguments.size(), arguments.data()),
      "A dense product failed.");
}

}  // namespace spikefit::cpu
