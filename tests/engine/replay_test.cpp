// Replays recorded plans one operation at a time on the plain back end, and on the CPU's beside it.

#include <gtest/gtest.h>

#include <cstring>

#include "backend/constants.h"
#include "backend/cpu/context.h"
#include "draw.h"
#include "model/plan/plan.h"
#include "plain.h"
#include "support/fails.h"

namespace spikefit {
namespace {

class Replay {
 public:
  explicit Replay(const Spec& spec) : spec_(spec), plan_(spec, Plan::Keep::programs), plain_{initial_memory()} {}

  // Calls after(instruction, repeat) once the plain back end has run each one.
  void run(const std::function<void(const Instruction&, int64_t)>& after, const std::function<void()>& changed) {
    const auto replay = [&](Task task) {
      for (const Segment& segment : plan_.program(task)) {
        for (int64_t repeat = 0; repeat < segment.repeats; ++repeat) {
          for (const Instruction& instruction : segment.instructions) {
            plain_.run(instruction, repeat);
            after(instruction, repeat);
          }
        }
      }
    };
    changed();
    for (const Task task :
         {Task::refresh, Task::gradient, Task::update, Task::evaluate, Task::evaluate_one, Task::restart}) {
      replay(task);
    }
    for (int32_t position = 0; spec_.purpose == Purpose::generation && position < spec_.request.seq_len; ++position) {
      const std::array<int32_t, 3> input = {draw_.pick(static_cast<int>(spec_.vocab_size)), 0, position};
      std::memcpy(&plain_.memory.bytes[plan_.tokens.offset], input.data(), sizeof input);
      changed();
      replay(Task::feed);
      replay(Task::logits);
    }
  }

  void compare_with_kernels() {
    // Panels are aligned to cache lines.
    std::vector<std::byte> store(plain_.memory.bytes.size() + 64);
    std::byte* arena = store.data() + (-reinterpret_cast<uintptr_t>(store.data()) & 63);
    const std::span<const std::byte> fast(arena, plain_.memory.bytes.size());
    std::vector<cpu::Products> products;
    products.reserve(spec_.threads);
    for (int thread = 0; thread < spec_.threads; ++thread) {
      products.emplace_back(
          std::span(arena + plan_.workspace.offset + thread * cpu::kWorkspacePerThread, cpu::kLibraryBytes));
    }
    cpu::ThreadPool pool(spec_.threads);
    cpu::Context context{reinterpret_cast<uintptr_t>(arena), spec_.request.precision, products, &pool, plan_.workspace};
    const bool mixed = spec_.request.precision == Precision::mixed;
    plain_.rounds_runs = mixed && cpu::has_only_avx2();
    const auto check = [&](const Instruction& instruction, int64_t repeat) {
      std::vector<Tensor> ignored = {instruction.scratch, plan_.workspace};
      for (const Tensor& spoiled : ignored) std::memset(arena + spoiled.offset, 0xff, spoiled.bytes());
      context.repeat = repeat;
      pool.run(true, [&] {
        cpu::prepare_kernel(context.of(instruction), instruction.op);
        cpu::run_kernel(context.of(instruction), instruction.op);
      });
      const Op& op = instruction.op;
      if (const auto* pack = std::get_if<op::Pack>(&op)) ignored.push_back(pack->packed);
      const bool fires = std::holds_alternative<op::Encode>(op) || std::holds_alternative<op::LinearFire>(op);
      EXPECT_EQ(plain_.memory.take_differences(fast, ignored, mixed ? 1e-2 : 1e-4,
                                               !fires  ? 0
                                               : mixed ? 1e-2
                                                       : 2e-3),
                "")
          << "operation " << op.index() << " on " << cpu::vector_target();
    };
    run(check, [&] { std::ranges::copy(plain_.memory.bytes, arena); });
  }

 private:
  // Random weights and tokens; and NaN wherever an operation may expect nothing.
  PlainMemory initial_memory() {
    const Parameters& parameters = plan_.parameters;
    const auto size = static_cast<int64_t>(plan_.bytes());
    const Tensor last = spec_.purpose == Purpose::generation ? Tensor{size} : plan_.evaluation_loss;
    const Tensor weights = parameters.run(Role{}, Role::loss);
    PlainMemory memory(std::vector<std::byte>(size), size);
    for (int64_t at = 0; at < weights.columns; ++at) {
      memory.set(weights, 0, at, (draw_.pick(2001) - 1000) / 2500.0);
    }
    for (const Linear& layer : parameters.linears) {
      for (int64_t at = 0; at < layer.index.size(); ++at) {
        const int64_t fan_in = layer.index.columns, gap = layer.inputs / fan_in;
        memory.set(layer.index, at / fan_in, at % fan_in, static_cast<double>(at % fan_in * gap + at / fan_in % gap));
      }
    }
    for (int64_t at = 0; at < plan_.tokens.size(); ++at) {
      memory.set(plan_.tokens.view(0, 1, plan_.tokens.size()), 0, at, draw_.pick(static_cast<int>(spec_.vocab_size)));
    }
    const StepControl control{0.01F, 10, 10};
    std::memcpy(&memory.bytes[plan_.control.offset], &control, sizeof control);
    const int64_t transient = last.offset + last.bytes();
    std::fill(memory.bytes.begin() + transient, memory.bytes.end(), std::byte{0xff});
    return {std::move(memory.bytes), transient};
  }

  Spec spec_;
  Plan plan_;
  Draw draw_{1};
  PlainBackend plain_;
};

TEST(Kernels, MatchThePlainOnesAndWriteNothingElse) {
  struct Shape {
    int64_t d_model, n_heads, time_steps, batch_size, seq_len, vocab_size;
  };
  const std::array<Shape, 4> shapes = {
      {{31, 1, 3, 3, 33, 65}, {32, 2, 1, 2, 32, 256}, {33, 3, 9, 1, 131, 301}, {136, 2, 2, 5, 15, 31}}};
  for (int number = 0; number < 20; ++number) {
    // Twelve runs have neurons with time steps, and eight have neurons without.
    const bool timed = number < 12, sparse = timed ? number >= 8 : number >= 18;
    const Shape& shape = shapes[timed ? number % 4 : (number + number / 16) % 4];
    const int precision = !timed ? number / 2 % 2 : sparse ? number % 2 : number / 4;
    Spec spec{.request = {.architecture = static_cast<Architecture>(sparse),
                          .d_model = shape.d_model,
                          .n_heads = shape.n_heads,
                          .num_blocks = 1,
                          .time_steps = shape.time_steps,
                          .batch_size = shape.batch_size,
                          .seq_len = shape.seq_len,
                          .neuron_type = static_cast<NeuronType>(timed ? number % 3 : 3 + number % 2),
                          .device = Device::cpu,
                          .precision = static_cast<Precision>(number >= 18 ? 0 : precision)},
              .vocab_size = shape.vocab_size,
              .threads = 1 + number / 2 % 3};
    if (number % 3 == 0) {
      Request& request = spec.request;
      request.threshold = 0.8;
      request.leak = 0.7;
      request.firing_penalty = 2;
      request.dropout = 0.25;
      if (!sparse && shape.d_model < 100) request.optimizer = Optimizer::muon;
    }
    SCOPED_TRACE(number);
    Replay(spec).compare_with_kernels();
    if (number % 4 != 0 && number != 13) continue;
    spec.purpose = Purpose::generation;
    spec.request.seq_len = 18;
    Replay(spec).compare_with_kernels();
  }
}

TEST(Plans, NeverOverlapLiveBuffers) {
  Draw draw(2);
  for (int number = 0; number < 40; ++number) {
    Spec spec = draw.spec({.d_model = 40, .num_blocks = 3, .time_steps = 3, .batch_size = 7, .seq_len = 9}, 40);
    if (number % 4 == 0) spec.purpose = Purpose::evaluation;
    int64_t operations = 0;
    EXPECT_NO_THROW(Replay(spec).run([&](const Instruction&, int64_t) { ++operations; }, [] {})) << number;
    EXPECT_GT(operations, 10);
  }
}

TEST(Plans, ATrackKeepsToItsOwnMemory) {
  Planner measured, planner;
  measured.take(Use::saved, 10, 100);
  Planner first = planner.set_aside(measured.peak()), second = planner.set_aside(measured.peak());
  const Tensor own = first.take(Use::saved, 10, 100);
  EXPECT_GE(second.take(Use::saved, 10, 100).offset, own.offset + own.bytes());
  EXPECT_TRUE(fails(ErrorKind::internal, "more memory than was set aside", [&] { first.take(Use::saved, 1, 1); }));
}

TEST(Plans, AnOverlapIsNoticed) {
  PlainBackend plain{PlainMemory(std::vector<std::byte>(1024), 0)};
  const Tensor live{0, 4, 8}, copy{512, 4, 8, DType::half};
  plain.run({op::Clear{live}, {}}, 0);
  EXPECT_NO_THROW(plain.run({op::Narrow{live, copy}, {}}, 0));
  plain.run({op::Clear{copy}, {64, 1, 8, DType::i8}}, 0);
  EXPECT_THROW(plain.run({op::Narrow{live, copy}, {}}, 0), std::logic_error);
}

}  // namespace
}  // namespace spikefit
