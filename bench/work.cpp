// Reads one request on each line, with "vocab_size" and "threads" added. For each, it prints the work of a step and of
// a validation, and the time that they take. bench/fit_costs.py runs it.
#include "model/plan/work.h"

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>
#include <string>

#include "model/engine.h"
#include "request/request.h"
#include "train/stopwatch.h"

namespace {

using namespace spikefit;

// The shortest of a few calls.
template <typename Call>
double seconds_of(int calls, const Call& call) {
  double least = 1e9;
  for (int number = 1; number <= calls; ++number) {
    const Stopwatch watch;
    call(number);
    least = std::min(least, watch.seconds());
  }
  return least;
}

Json measure(Json fields) {
  const int64_t vocab_size = fields["vocab_size"];
  const int threads = fields["threads"];
  fields.erase("vocab_size");
  fields.erase("threads");
  const Spec spec{
      .request = with_defaults(request_from_json(fields), Device::cpu), .vocab_size = vocab_size, .threads = threads};
  Engine engine(spec);
  engine.initialize();
  std::minstd_rand random(static_cast<unsigned>(vocab_size));
  const WindowSource windows = [&](int64_t, std::span<int32_t> window) {
    for (int32_t& token : window) token = static_cast<int32_t>(random() % 64);
  };
  const double step = seconds_of(4, [&](int number) {
    engine.compute_gradient(windows, {}, {.step = number});
    engine.update(number, spec.request.learning_rate);
  });
  const double validation = seconds_of(2, [&](int) { engine.evaluate(spec.request.batch_size, windows); });
  const BatchWork work = work_of(spec);
  return {
      {"step", work.step}, {"step_seconds", step}, {"validation", work.validation}, {"validation_seconds", validation}};
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) std::cout << measure(Json::parse(line)) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
