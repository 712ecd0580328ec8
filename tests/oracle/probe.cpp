// oracle_probe REQUEST VOCAB_SIZE THREADS FOLDER: runs the engine on the raw tensors and windows in FOLDER, writes
// what it computed there, and prints its figures. test_oracle.py compares them with the reference's.

#include <cstring>
#include <iostream>
#include <nlohmann/json.hpp>

#include "backend/cpu/context.h"
#include "base/files.h"
#include "model/engine.h"
#include "request/request.h"

namespace spikefit {
namespace {

void load(Engine& engine, const fs::path& folder) {
  for (size_t number = 0; const TensorInfo& tensor : engine.tensors()) {
    engine.write(number++, Slot::weights, 0, tensor.shape[0], read_file(folder / tensor.name, SIZE_MAX).data());
  }
}

void save(const Engine& engine, Slot slot, const fs::path& folder, const std::string& suffix) {
  for (size_t number = 0; number < engine.tensors().size(); ++number) {
    const TensorInfo& tensor = engine.tensors()[number];
    if (tensor.is_index && slot != Slot::weights) continue;
    std::string bytes(4 * tensor.shape[0] * (tensor.shape.size() == 2 ? tensor.shape[1] : 1), 0);
    engine.read(number, slot, 0, tensor.shape[0], bytes.data());
    write_file(folder / (tensor.name + suffix), bytes);
  }
}

Json probe(Spec spec, const fs::path& folder) {
  const std::string tokens = read_file(folder / "windows", SIZE_MAX);
  const WindowSource windows = [&](int64_t index, std::span<int32_t> window) {
    std::memcpy(window.data(), tokens.data() + index * window.size_bytes(), window.size_bytes());
  };
  const Request& request = spec.request;
  const auto count = static_cast<double>(request.batch_size * request.seq_len);
  Json figures = {{"target", cpu::vector_target()}};

  Engine engine(spec);
  engine.initialize();
  save(engine, Slot::weights, folder, ".initial");
  load(engine, folder);
  figures["parameters"] = engine.footprint().parameters;
  figures["validation_loss"] = engine.evaluate(request.batch_size, windows) / count;
  for (int step = 1; step <= 2; ++step) {
    engine.compute_gradient(windows, {}, {step});
    save(engine, Slot::gradient, folder, ".gradient" + std::to_string(step));
    const Activity activity = engine.activity();
    const StepResult result = engine.update(step, request.learning_rate);
    Json rates;
    for (const auto& layer : activity.layers) rates.push_back(layer.firing_rate);
    figures["steps"].push_back({{"loss", result.loss},
                                {"gradient_norm", result.gradient_norm},
                                {"firing_rates", rates},
                                {"synaptic_operations", activity.synaptic_operations_per_token}});
  }
  save(engine, Slot::weights, folder, ".updated");

  spec.purpose = Purpose::evaluation;
  Engine evaluator(spec);
  load(evaluator, folder);
  figures["evaluation_loss"] = evaluator.evaluate(request.batch_size, windows) / count;

  spec.purpose = Purpose::generation;
  Engine generator(spec);
  load(generator, folder);
  generator.feed(0);
  generator.restart();
  std::vector<int32_t> window(request.seq_len + 1);
  windows(0, window);
  AtomicFile logits(folder / "logits");
  for (const int32_t token : std::span(window).first(request.seq_len)) {
    const auto next = generator.next(token);
    logits.write(next.data(), next.size_bytes());
  }
  logits.commit();
  return figures;
}

}  // namespace
}  // namespace spikefit

int main(int, char** argv) {
  using namespace spikefit;
  const Request request = with_defaults(request_from_json(parse_json(argv[1], "the request")), Device::cpu);
  std::cout << dump_json(probe({request, std::stoll(argv[2]), Purpose::training, std::stoi(argv[3])}, argv[4])) << '\n';
}
