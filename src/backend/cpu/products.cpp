#include "backend/cpu/products.h"

#include <hwy/detect_targets.h>

#include <array>
#include <dnnl.hpp>

#include "backend/layout/cpu.h"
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

dnnl::memory::desc describe(int64_t rows, int64_t columns, DType type, Strides strides) {
  using Type = dnnl::memory::data_type;
  return {{rows, columns}, type == DType::half ? Type::bf16 : Type::f32, {strides.row, strides.column}};
}

}  // namespace

bool has_bf16() { return has(dnnl_cpu_isa_avx512_core_bf16); }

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

Products::Products(std::byte* workspace) : workspace_(workspace) {}
Products::Products(Products&&) noexcept = default;
Products::~Products() = default;

void Products::prepare(const ProductShape& shape) {
  if (products_.contains(shape)) return;
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  if (shape.accumulate) {
    dnnl::post_ops sum;
    sum.append_sum();
    attributes.set_post_ops(sum);
  }
  const dnnl::matmul::primitive_desc description(engine(), describe(shape.m, shape.k, shape.input, shape.a),
                                                 describe(shape.k, shape.n, shape.input, shape.b),
                                                 describe(shape.m, shape.n, DType::f32, shape.c), attributes);
  const size_t needed = description.scratchpad_desc().get_size();
  if (needed > kLibraryBytes) {
    fail(ErrorKind::internal, "A {} x {} x {} product needs {} bytes of workspace, and the plan has {}.", shape.m,
         shape.n, shape.k, needed, kLibraryBytes);
  }
  auto product = std::make_unique<Product>();
  product->primitive = dnnl::matmul(description);
  product->a = {description.src_desc(), engine(), nullptr};
  product->b = {description.weights_desc(), engine(), nullptr};
  product->c = {description.dst_desc(), engine(), nullptr};
  product->workspace = {description.scratchpad_desc(), engine(), workspace_};
  products_.emplace(shape, std::move(product));
}

void Products::multiply(const ProductShape& shape, const void* a, const void* b, float* c) {
  const Product& product = *products_.at(shape);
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
