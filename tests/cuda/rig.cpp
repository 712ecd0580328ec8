#include "cuda/rig.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "backend/constants.h"
#include "base/random.h"
#include "cuda/halves.h"

namespace spikefit {
namespace {

constexpr int64_t kAlignment = 256;

BackendSetup setup_after(int64_t bytes, const Layout& layout, Precision precision) {
  const Tensor workspace{round_up(bytes, kAlignment), 1, layout.workspace_bytes(), DType::i8};
  return {workspace.offset + workspace.bytes(), workspace, precision};
}

bool card_has_bf16() {
  const auto card = open_cuda_backend(setup_after(2 * kAlignment, *cuda_layout(Precision::mixed), Precision::mixed));
  const float one = 1;
  uint16_t half = 0;
  card->upload({0, sizeof one}, &one);
  card->run(card->prepare({{1, {{op::Narrow{{0, 1, 1}, {kAlignment, 1, 1, DType::half}}}}}}));
  card->download({kAlignment, sizeof half}, &half);
  EXPECT_TRUE(half == to_half(1, true) || half == to_half(1, false)) << half;
  return half == to_half(1, true);
}

template <typename Element>
Element& element(const std::vector<uint8_t>& arena, const Tensor& tensor, int64_t index) {
  return reinterpret_cast<Element*>(const_cast<uint8_t*>(arena.data()) + tensor.offset)[index];
}

}  // namespace

OnCard::OnCard() { ::setenv("SPIKEFIT_CUDA_FP16", GetParam() == Mode::mixed_fp16 ? "1" : "0", 1); }
OnCard::~OnCard() { ::unsetenv("SPIKEFIT_CUDA_FP16"); }

std::string name_of(Mode mode) { return mode == Mode::fp32 ? "fp32" : mode == Mode::mixed ? "mixed" : "fp16"; }

Rig::Rig(std::unique_ptr<Layout> layout, Device device, Precision precision, bool bf16)
    : formats(layout->formats()), layout_(std::move(layout)), device_(device), precision_(precision), bf16_(bf16) {
  place(0, 0, DType::i8);
}

Tensor Rig::place(int64_t rows, int64_t columns, DType type) {
  const Tensor tensor{std::ssize(arena_), rows, columns, type};
  const int64_t end = tensor.offset + tensor.bytes();
  // Wide enough to catch a step of one row too many.
  arena_.resize(round_up(end + std::min<int64_t>(tensor.row_bytes(), 1 << 14) + kAlignment, kAlignment), 0xff);
  fences_.push_back({end, std::ssize(arena_) - end});
  return tensor;
}

Tensor Rig::blank(int64_t rows, int64_t columns, DType type) {
  return writable_.emplace_back(place(rows, columns, type));
}

Tensor Rig::given(int64_t rows, int64_t columns, DType type, const Values& values) {
  const Tensor tensor = place(rows, columns, type);
  std::memset(&arena_[tensor.offset], 0, tensor.bytes());
  for (int64_t at = 0; at < tensor.size(); ++at) {
    const float value = values.at(at);
    if (type == DType::f32) element<float>(arena_, tensor, at) = value;
    if (type == DType::half) element<uint16_t>(arena_, tensor, at) = to_half(value, bf16_);
    if (type == DType::i8) element<int8_t>(arena_, tensor, at) = static_cast<int8_t>(std::floor(value * kMarginSteps));
    if (type == DType::i32) element<int32_t>(arena_, tensor, at) = static_cast<int32_t>(value);
    if (type == DType::i64) element<int64_t>(arena_, tensor, at) = static_cast<int64_t>(value);
    if (type == DType::bit && value != 0) {
      element<uint8_t>(arena_, tensor.slice(at / columns, 1), at % columns / 8) |= 1 << at % columns % 8;
    }
  }
  return tensor;
}

// Bits are read a byte at a time, with their padding.
Rig::Values Rig::read(const std::vector<uint8_t>& arena, const Tensor& tensor) const {
  Values values(tensor.type == DType::bit ? tensor.bytes() : tensor.size());
  for (int64_t at = 0; float& value : values) {
    if (tensor.type == DType::f32) value = element<float>(arena, tensor, at);
    if (tensor.type == DType::half) value = from_half(element<uint16_t>(arena, tensor, at), bf16_);
    if (tensor.type == DType::i8)
      value = (static_cast<float>(element<int8_t>(arena, tensor, at)) + 0.5F) / kMarginSteps;
    if (tensor.type == DType::i32) value = static_cast<float>(element<int32_t>(arena, tensor, at));
    if (tensor.type == DType::i64) value = static_cast<float>(element<int64_t>(arena, tensor, at));
    if (tensor.type == DType::bit) value = element<uint8_t>(arena, tensor, at);
    ++at;
  }
  return values;
}

Rig::Values Rig::draw(int64_t count, const std::function<float(uint64_t)>& from_bits) {
  Values values(count);
  ++draws_;
  for (int64_t at = 0; at < count; ++at) values[at] = from_bits(random_bits(0, draws_, at));
  return values;
}

Tensor Rig::random(int64_t rows, int64_t columns, DType type, float range) {
  const auto value = [&](uint64_t bits) { return range / 128 * static_cast<float>(random_below(bits, 257) - 128); };
  return given(rows, columns, type, draw(rows * columns, value));
}

Tensor Rig::positive(int64_t rows, int64_t columns) {
  const auto value = [](uint64_t bits) { return static_cast<float>(1 + random_below(bits, 128)) / 64; };
  return given(rows, columns, DType::f32, draw(rows * columns, value));
}

Tensor Rig::spikes(int64_t rows, int64_t columns, double rate) {
  const auto value = [&](uint64_t bits) { return static_cast<double>(bits) < rate * 0x1p64 ? 1.0F : 0.0F; };
  return given(rows, columns, DType::bit, draw(rows * columns, value));
}

Tensor Rig::margins(int64_t rows, int64_t columns) {
  const auto value = [](uint64_t bits) {
    return (static_cast<float>(random_below(bits, 64) - 40) + 0.5F) / kMarginSteps;
  };
  return given(rows, columns, formats.margin, draw(rows * columns, value));
}

op::Windows Rig::windows(int64_t count, int64_t seq_len, int64_t vocabulary) {
  const auto value = [&](uint64_t bits) {
    return static_cast<float>(bits % 2 == 0 ? random_below(bits, vocabulary) : vocabulary - 1 - random_below(bits, 3));
  };
  return {given(count, seq_len + 1, DType::i32, draw(count * (seq_len + 1), value))};
}

DType Rig::type_of(Coding coding) const {
  return coding == Coding::spikes ? DType::bit : coding == Coding::counts ? formats.count : formats.operand;
}

Tensor Rig::spikes(Coding coding, int64_t rows, int64_t columns, double rate) {
  if (coding == Coding::spikes) return spikes(rows, columns, rate);
  // given() takes an i8 to be a margin.
  const float step = coding == Coding::values ? 0.25F : formats.count == DType::i8 ? 1 / kMarginSteps : 1;
  const auto value = [&](uint64_t bits) {
    return static_cast<double>(bits) < rate * 0x1p64 ? step * static_cast<float>(1 + bits % 4) : 0;
  };
  return given(rows, columns, type_of(coding), draw(rows * columns, value));
}

op::Matrix Rig::matrix(int64_t inputs, int64_t outputs, Coding input) {
  const auto value = [](uint64_t bits) { return static_cast<float>(random_below(bits, 17) - 8) / 16; };
  op::Matrix matrix{.operand = given(inputs, outputs, formats.operand, draw(inputs * outputs, value)),
                    .bias = random(1, outputs, DType::f32, 1)};
  if (const int64_t bytes = layout_->packed_bytes(type_of(input), inputs, outputs); bytes > 0) {
    matrix.packed = blank(1, bytes, DType::i8);
    emit(op::Pack{matrix.operand, matrix.packed, type_of(input)});
  }
  return matrix;
}

Tensor Rig::head(int64_t vocabulary, int64_t d_model, DType type, float range) {
  const int64_t rows = round_up(vocabulary, formats.vocabulary_multiple);
  const auto value = [&](uint64_t bits) { return range / 4 * static_cast<float>(random_below(bits, 9) - 4); };
  Values values = draw(vocabulary * d_model, value);
  values.resize(rows * d_model);
  return given(rows, d_model, type, values);
}

Tensor Rig::checked_spikes(const std::string& name, const Tensor& tensor) {
  checked(name, tensor);
  checked_.back().counts = tensor.type == DType::i8;
  return tensor;
}

Tensor Rig::attention_saved(int64_t rows, int64_t d_model, int64_t heads) {
  const int64_t bytes = layout_->attention_saved_bytes(rows, d_model, heads);
  return bytes > 0 ? blank(1, bytes, DType::i8) : Tensor{};
}

Tensor Rig::checked(const std::string& name, const Tensor& tensor, float slack) {
  checked_.push_back({name, tensor, slack});
  return writable_.emplace_back(tensor);
}

void Rig::emit(const Op& op, double scratch_share) {
  const double share = device_ == Device::cuda ? scratch_share : 1;
  const auto bytes = static_cast<int64_t>(share * static_cast<double>(layout_->scratch_bytes(op)));
  program_.back().instructions.push_back({op, bytes > 0 ? blank(1, bytes, DType::i8) : Tensor{}});
}

std::vector<uint8_t> Rig::run() const {
  const BackendSetup setup = setup_after(std::ssize(arena_), *layout_, precision_);
  const auto backend = device_ == Device::cuda ? open_cuda_backend(setup) : open_cpu_backend(setup);
  const Region all{0, std::ssize(arena_)};
  std::vector<uint8_t> after(arena_.size());
  backend->upload(all, arena_.data());
  set_fences(fences_);
  backend->run(backend->prepare(program_));
  backend->download(all, after.data());
  set_fences({});
  return after;
}

void Rig::compare(Precision precision, const Build& build) {
  const bool mixed = precision == Precision::mixed;
  Rig cpu(cpu_layout(Precision::fp32, 1), Device::cpu, Precision::fp32, true);
  Rig card(cuda_layout(precision), Device::cuda, precision, mixed && card_has_bf16());
  build(cpu);
  build(card);
  const std::vector<uint8_t> expected = cpu.run();
  std::vector<uint8_t> actual = card.run();
  vary_schedule(true);
  EXPECT_TRUE(card.run() == actual) << "A second run wrote other bytes.";
  vary_schedule(false);

  // In mixed, this allows two roundings to 8 or 11 bits. In fp32, it allows sums in another order.
  const float share = !mixed ? 2e-5F : card.bf16_ ? 0x1p-7F : 0x1p-10F;
  ASSERT_FALSE(card.checked_.empty());
  for (size_t number = 0; number < card.checked_.size(); ++number) {
    const auto& [name, tensor, slack, counts] = card.checked_[number];
    Values theirs = cpu.read(expected, cpu.checked_[number].tensor);
    Values ours = card.read(actual, tensor);
    float within = 0;
    if (counts) {
      for (float& count : ours) count = std::floor(count * kMarginSteps);
    } else if (tensor.type == DType::i8) {
      for (float& margin : theirs) margin = std::clamp(margin, -128 / kMarginSteps, 128 / kMarginSteps);
      within = slack + 0.501F / kMarginSteps;
    } else if (tensor.type == DType::f32 || tensor.type == DType::half) {
      for (const float value : theirs) within = std::max(within, slack + share * std::abs(value));
    }
    for (size_t at = 0; at < ours.size(); ++at) {
      // An output that neither wrote is NaN too, but with every bit set.
      const bool same_nan = std::bit_cast<uint32_t>(theirs[at]) == std::bit_cast<uint32_t>(NAN) && std::isnan(ours[at]);
      if (same_nan || std::abs(ours[at] - theirs[at]) <= within) continue;
      const size_t columns = ours.size() / tensor.rows;
      ADD_FAILURE() << name << "[" << at / columns << "][" << at % columns << "] is " << ours[at] << " on the card and "
                    << theirs[at] << " on the CPU; " << within << " is allowed.";
      break;
    }
  }

  for (const Tensor& tensor : card.writable_) {
    std::memcpy(&actual[tensor.offset], &card.arena_[tensor.offset], tensor.bytes());
  }
  EXPECT_TRUE(actual == card.arena_) << "The card wrote to an input, or between tensors.";
}

}  // namespace spikefit
