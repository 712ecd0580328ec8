#pragma once

// The rig runs the same operations on the card and, in fp32, on the CPU, and compares what they wrote.

#include <gtest/gtest.h>

#include <string>

#include "backend/backend.h"
#include "backend/layout/layout.h"

namespace spikefit {

enum class Mode { fp32, mixed, mixed_fp16 };

// A test for each Mode. On a card without bf16, the last two are the same.
class OnCard : public testing::TestWithParam<Mode> {
 protected:
  OnCard();
  ~OnCard() override;

  Precision precision() const { return GetParam() == Mode::fp32 ? Precision::fp32 : Precision::mixed; }
};

inline constexpr NeuronType kNeuronTypes[] = {NeuronType::lif, NeuronType::evo_lif, NeuronType::izhikevich,
                                              NeuronType::ilif, NeuronType::relu};
inline constexpr Coding kCodings[] = {Coding::spikes, Coding::counts, Coding::values};

// What a stored 1 is worth, with the rig's four time steps for a count.
constexpr float unit_of(Coding coding) { return coding == Coding::counts ? 0.25F : 1; }

#define SPIKEFIT_TEST_EACH_MODE(suite)                                                              \
  INSTANTIATE_TEST_SUITE_P(Cuda, suite, testing::Values(Mode::fp32, Mode::mixed, Mode::mixed_fp16), \
                           [](const auto& each) { return name_of(each.param); })
std::string name_of(Mode mode);

// These do nothing on a real card. On the harness, a kernel that touches a fence is stopped; and a varied schedule
// takes threads in the opposite order, on a grid of three blocks.
void set_fences(const std::vector<Region>& fences);
void vary_schedule(bool varied);
bool on_real_card();

// The tensors and operations of one device. Both devices draw the same numbers, which every format holds exactly, so
// that sums of them are exact too, and no spike depends on rounding.
class Rig {
 public:
  using Values = std::vector<float>;
  using Build = std::function<void(Rig&)>;

  // The card runs twice, and must write the same bytes, and none outside its outputs and scratch.
  static void compare(Precision precision, const Build& build);

  const Formats formats;

  Tensor given(int64_t rows, int64_t columns, DType type, const Values& values);
  // Multiples of range / 128, from -range to range.
  Tensor random(int64_t rows, int64_t columns, DType type = DType::f32, float range = 2);
  Tensor positive(int64_t rows, int64_t columns);
  Tensor spikes(int64_t rows, int64_t columns, double rate = 0.25);
  // What neurons of this coding might put out: bits, counts of up to 4, or multiples of 1/4 up to 1.
  Tensor spikes(Coding coding, int64_t rows, int64_t columns, double rate = 0.25);
  Tensor margins(int64_t rows, int64_t columns);
  // Half of the tokens have one of three ids, as common words do.
  op::Windows windows(int64_t count, int64_t seq_len, int64_t vocabulary);
  // Its weights are multiples of 1/16, so that a current of a few dozen inputs is exact in 16 bits.
  op::Matrix matrix(int64_t inputs, int64_t outputs, Coding input = Coding::spikes);
  // Multiples of range / 4, followed by the rows of zeros that the layout asks for.
  Tensor head(int64_t vocabulary, int64_t d_model, DType type, float range = 2);
  DType type_of(Coding coding) const;
  // Full of NaN, and not compared.
  Tensor blank(int64_t rows, int64_t columns, DType type = DType::f32);
  Tensor attention_saved(int64_t rows, int64_t d_model, int64_t heads);

  // Compares the tensor afterwards, within `slack` plus a share of its largest value that depends on the format.
  Tensor checked(const std::string& name, const Tensor& tensor, float slack = 0);
  Tensor output(const std::string& name, int64_t rows, int64_t columns, DType type = DType::f32, float slack = 0) {
    return checked(name, blank(rows, columns, type), slack);
  }

  // Like checked(), for what neurons put out. Bits and counts must be equal.
  Tensor checked_spikes(const std::string& name, const Tensor& tensor);

  // The card gets only this share of the layout's scratch, so that a small tensor takes several chunks.
  void emit(const Op& op, double scratch_share = 1);
  // Starts a new segment.
  void repeat(int64_t repeats) { program_.push_back({repeats}); }

 private:
  struct Checked {
    std::string name;
    Tensor tensor;
    float slack;
    bool counts = false;  // Otherwise an i8 tensor holds margins.
  };

  Rig(std::unique_ptr<Layout> layout, Device device, Precision precision, bool bf16);
  Tensor place(int64_t rows, int64_t columns, DType type);
  Values draw(int64_t count, const std::function<float(uint64_t)>& from_bits);
  std::vector<uint8_t> run() const;
  Values read(const std::vector<uint8_t>& arena, const Tensor& tensor) const;

  std::unique_ptr<Layout> layout_;
  Device device_;
  Precision precision_;
  bool bf16_;
  uint64_t draws_ = 0;
  std::vector<uint8_t> arena_;
  std::vector<Region> fences_;
  std::vector<Tensor> writable_;
  std::vector<Checked> checked_;
  Program program_{1};
};

}  // namespace spikefit
