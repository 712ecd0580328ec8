// How long planning takes, for each preset and device.

#include <benchmark/benchmark.h>

#include <nlohmann/json.hpp>

#include "model/spec.h"
#include "request/request.h"

int main(int argc, char** argv) {
  using namespace spikefit;
  for (const auto& [name, fields] : presets().items()) {
    for (const Device device : {Device::cpu, Device::cuda}) {
      const Spec spec{.request = with_defaults(request_from_json(fields), device), .vocab_size = 30522, .threads = 2};
      const auto plan = [spec](benchmark::State& state) {
        while (state.KeepRunning()) benchmark::DoNotOptimize(footprint(spec));
      };
      benchmark::RegisterBenchmark(name + "/" + std::string(to_string(device)), plan)->Unit(benchmark::kMicrosecond);
    }
  }
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
