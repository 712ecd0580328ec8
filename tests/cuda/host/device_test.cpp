// The module's host side, against the stand-ins.

#include <dlfcn.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>

#include "backend/backend.h"
#include "base/files.h"
#include "cuda/tiny_model.h"
#include "stand_in.h"
#include "support/fails.h"
#include "support/scratch_folder.h"

namespace spikefit {
namespace {

constexpr int64_t kMiB = 1 << 20;

struct Module : testing::Test {
  harness::StandIn& card = harness::stand_in() = {};
  Spec spec = tiny_spec(Device::cuda, Precision::mixed);

  ~Module() override {
    EXPECT_EQ(card.handles, 0);
    card = {};
  }

  void step(const GradientReady& ready = {}) {
    Engine engine(spec);
    engine.compute_gradient(tiny_windows, ready);
    engine.update(1, 0.01);
  }

  static std::unique_ptr<Backend> open(int64_t bytes) {
    return open_cuda_backend({bytes + kMiB, {bytes, 1, kMiB, DType::i8}});
  }
};

TEST_F(Module, MakesOneAllocationOfThePlannedSize) {
  Engine engine(spec);
  engine.compute_gradient(tiny_windows);
  engine.update(1, 0.01);
  engine.evaluate(4, tiny_windows);
  EXPECT_THAT(card.allocations, testing::ElementsAre(static_cast<int64_t>(footprint(spec).planned_mb * kMiB)));
  EXPECT_EQ(engine.measured_mb(), footprint(spec).planned_mb);
}

// This runs in a new process, since a process opens NVML only once.
TEST_F(Module, TheMeasuredUseIsNvmlsWhereThatListsThisProcess) {
  const auto measure = [&] {
    const ScratchFolder folder;
    const auto list = [&](pid_t pid, int mb) {
      write_file(folder / "cards",
                 fmt::format("GPU-1 8192 100 0 0 Card\nholder 1 900 other\nholder {} {} own\n", pid, mb));
    };
    ::setenv("STAND_IN_CARDS", (folder / "cards").c_str(), 1);
    ::setenv("CUDA_VISIBLE_DEVICES", "GPU-1", 1);
    ::dlopen(STAND_IN_NVML, RTLD_NOW);
    const auto backend = open(4 * kMiB);
    // NVML lists this process; then another; then one with this id, but too small to be this process.
    for (const auto& [pid, mb] : {std::pair{::getpid(), 345}, {::getpid() + 1, 345}, {::getpid(), 2}}) {
      list(pid, mb);
      fmt::print(stderr, "{} ", backend->measured_mb());
    }
    // A rank is given an ordinal, and no UUID.
    ::unsetenv("CUDA_VISIBLE_DEVICES");
    list(::getpid(), 678);
    fmt::print(stderr, "{}", backend->measured_mb());
    return 0;
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(std::_Exit(measure()), testing::ExitedWithCode(0), "^345 5 5 678$");
}

TEST_F(Module, AStepIsTwoGraphsAndWaitsOnlyForItsResult) {
  Engine engine(spec);
  engine.evaluate(1, tiny_windows);
  card.waits = card.graph_launches = 0;
  engine.compute_gradient(tiny_windows);
  EXPECT_EQ(card.waits, 0);
  engine.update(1, 0.01);
  EXPECT_EQ(card.waits, 1);
  EXPECT_EQ(card.graph_launches, 2);
  EXPECT_EQ(card.loose_launches, 0);
}

TEST_F(Module, AFailedAllocationIsOutOfMemory) {
  card.free_bytes = 20 * kMiB;
  EXPECT_TRUE(fails(ErrorKind::out_of_memory, "allocate 33 MiB on the GPU, where 20 MiB are free", [&] { step(); }));
}

TEST_F(Module, AMissingOrOldDriverIsNamedWithTheVersions) {
  const std::string built = ". The module was built with CUDA " + std::to_string(CUDART_VERSION / 1000);
  card.driver_version = 11080;
  EXPECT_TRUE(fails(ErrorKind::cuda_unavailable, "The driver supports CUDA 11.8" + built, [&] { step(); }));
  card.driver_version = 0;
  EXPECT_TRUE(fails(ErrorKind::cuda_unavailable, "No NVIDIA driver answers" + built, [&] { step(); }));
}

TEST_F(Module, KernelsLoadLazilyUnlessTheUserSaysOtherwise) {
  ::setenv("CUDA_MODULE_LOADING", "EAGER", 1);
  open(kMiB);
  EXPECT_STREQ(std::getenv("CUDA_MODULE_LOADING"), "EAGER");
  ::unsetenv("CUDA_MODULE_LOADING");
  open(kMiB);
  EXPECT_STREQ(std::getenv("CUDA_MODULE_LOADING"), "LAZY");
}

TEST_F(Module, AMissingOrOldCardIsNamed) {
  card.capability = 70;
  EXPECT_TRUE(fails(ErrorKind::cuda_unavailable, "compute capability 7.0, and 7.5", [&] { step(); }));
  card.cards = 0;
  EXPECT_TRUE(fails(ErrorKind::cuda_unavailable, "no CUDA-capable device", [&] { step(); }));
}

// The stand-ins refuse bf16 on such a card.
TEST_F(Module, AnRtx2070TrainsInFp16) {
  card.capability = 75;
  Engine engine(spec);
  engine.initialize();
  engine.compute_gradient(tiny_windows);
  EXPECT_NEAR(engine.update(1, 0.01).loss, std::log(43), 0.3);
}

TEST_F(Module, EveryFailedCallIsReportedAndLeaksNothing) {
  card.effort = harness::Effort::none;
  const auto session = [] {
    const auto backend = open(4 * kMiB);
    const Tensor spikes{0, 2, 8, DType::bit}, weights{256, 8, 8, DType::half}, bias{512, 1, 8}, output{768, 2, 8};
    const Instruction linear{op::Linear{spikes, {weights, {}, bias}, output, false}, {1024, 1, 512, DType::i8}};
    const int program = backend->prepare({{2, {{op::Clear{output}}, linear, {op::Ready{output}}}}});
    std::vector<char> bytes(2 * kMiB);
    backend->upload({0, 2 * kMiB}, bytes.data());
    backend->upload({0, 4, 2, 8}, bytes.data());
    backend->run(program, [](float*, int64_t, void*) {});
    backend->download({0, 4}, bytes.data());
    return harness::stand_in().calls;
  };
  const int64_t calls = session();
  ASSERT_GT(calls, 50);
  for (int64_t call = 0; call < calls; ++call) {
    card.calls = 0;
    card.failing_call = call;
    EXPECT_THROW(session(), Error) << "call " << call;
    EXPECT_EQ(card.handles, 0) << "call " << call;
  }
}

TEST_F(Module, TheArenaStartsAsZerosAndUploadsKeepTheirOrder) {
  const auto backend = open(4 * kMiB);
  std::vector<uint8_t> expected(4 * kMiB);
  // These uploads would fill the pinned buffer twice, and one is too large for it.
  for (int turn = 1; turn <= 12; ++turn) {
    const Region region{turn * 1000, turn == 9 ? kMiB : 99'999, turn % 3 + 1, kMiB + 7};
    std::vector<uint8_t> data(region.width * region.height, turn);
    backend->upload(region, data.data());
    std::ranges::fill(data, 0xee);
    for (int64_t row = 0; row < region.height; ++row) {
      std::fill_n(&expected[region.offset + row * region.pitch], region.width, turn);
    }
  }
  std::vector<uint8_t> actual(expected.size());
  backend->download({0, 4 * kMiB}, actual.data());
  EXPECT_TRUE(actual == expected);
}

TEST_F(Module, EachRunOfTheGradientIsFinalWhenItIsHandedOver) {
  spec.request.micro_batch_size = 1;
  Engine plain(spec);
  Engine engine(spec);
  plain.initialize();
  engine.initialize();
  plain.compute_gradient(tiny_windows);
  std::vector<std::pair<std::span<float>, std::vector<float>>> runs;
  engine.compute_gradient(tiny_windows, [&](float* data, int64_t count, void* stream) {
    ASSERT_EQ(cudaStreamSynchronize(static_cast<cudaStream_t>(stream)), cudaSuccess);
    runs.emplace_back(std::span(data, count), std::vector(data, data + count));
  });
  EXPECT_TRUE(read_all(engine, Slot::gradient) == read_all(plain, Slot::gradient));
  EXPECT_EQ(std::ssize(runs), spec.request.num_blocks + 3);
  for (const auto& [now, then] : runs) EXPECT_TRUE(std::ranges::equal(now, then));
}

TEST_F(Module, ACallbacksErrorArrivesUnchanged) {
  const auto throwing = [](float*, int64_t, void*) { throw Error(ErrorKind::io, "A rank has gone."); };
  EXPECT_TRUE(fails(ErrorKind::io, "A rank has gone.", [&] { step(throwing); }));
}

// Tensors of over 2^31 elements, and more items than a grid has blocks.
TEST_F(Module, EachFieldAtItsLimitStaysWithinCudasLimits) {
  card.effort = harness::Effort::none;
  card.free_bytes = int64_t{1} << 41;
  struct Sizes {
    int64_t d_model, n_heads, num_blocks, time_steps, batch_size, seq_len;
  };
  for (const Sizes sizes : {Sizes{16384, 1, 1, 64, 1, 1024},
                            {16384, 16384, 1, 64, 4, 4096},
                            {8, 1, 1, 64, 65536, 8},
                            {64, 1, 1, 64, 2, 32768},
                            {8, 8, 256, 1, 1, 2}}) {
    spec.request.d_model = sizes.d_model;
    spec.request.n_heads = sizes.n_heads;
    spec.request.num_blocks = sizes.num_blocks;
    spec.request.time_steps = sizes.time_steps;
    spec.request.batch_size = sizes.batch_size;
    spec.request.seq_len = sizes.seq_len;
    for (const NeuronType type : {NeuronType::lif, NeuronType::ilif, NeuronType::relu}) {
      spec.request.neuron_type = type;
      spec.request.optimizer = type == NeuronType::ilif ? Optimizer::muon : Optimizer::adamw;
      spec.request.dropout = 0.1;
      EXPECT_NO_THROW(Engine{spec}) << sizes.d_model << " by " << sizes.seq_len;
    }
  }
}

// UBSan sees an index that overflows, and one that wraps lands outside the allocation.
TEST_F(Module, KernelsReachTheEndOfTensorsOfOver2To31Elements) {
  card.effort = harness::Effort::last_block_of_each_kernel;
  card.free_bytes = int64_t{1} << 41;
  spec.request = {.d_model = 1024, .num_blocks = 1, .time_steps = 64, .batch_size = 257, .seq_len = 128};
  spec.request.device = Device::cuda;
  // These take the tiled attention, the attention by rows, and the sparse block's trace.
  for (const int64_t heads : {32, 4, 0}) {
    if (heads > 0) spec.request.n_heads = heads;
    if (heads == 0) spec.request.architecture = Architecture::sparse_event_memory;
    EXPECT_NO_THROW(step()) << heads;
  }
}

TEST_F(Module, TheBasePresetKeepsToTheFastTensorCoreKernels) {
  card.effort = harness::Effort::none;
  spec = {{.d_model = 512, .n_heads = 8, .num_blocks = 6, .batch_size = 32, .seq_len = 256, .device = Device::cuda}};
  for (const int64_t vocabulary : {30522, 50257}) {
    spec.vocab_size = vocabulary;
    const Engine engine(spec);
    EXPECT_EQ(card.slow_products, 0);
    EXPECT_GT(card.products, 1e12);
  }
}

}  // namespace
}  // namespace spikefit
