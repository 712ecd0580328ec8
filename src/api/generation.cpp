// Generation as JSON, with the spikes behind it.
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numeric>

#include "api/answers.h"
#include "api/child.h"
#include "api/inference.h"

namespace spikefit::api {
namespace {

class RasterRecorder {
 public:
  explicit RasterRecorder(int64_t time_steps) : time_steps_(time_steps) {}

  void add(std::string_view text, const Engine& engine) {
    if (tokens_.size() == kMaxTokens) return;
    tokens_.emplace_back(text);
    const std::vector<Raster> rasters = engine.raster();
    layers_.resize(rasters.size());
    for (size_t index = 0; index < rasters.size(); ++index) {
      const Raster& raster = rasters[index];
      Layer& layer = layers_[index];
      layer.name = raster.name;
      layer.channels = raster.channels;
      layer.fired += std::accumulate(raster.fired.begin(), raster.fired.end(), int64_t{0});
      for (int64_t step = 0; step < time_steps_; ++step) {
        uint64_t bits = 0;
        for (int64_t channel = 0; channel < layer.shown(); ++channel) {
          bits |= uint64_t{raster.fired[step * raster.channels + channel]} << channel;
        }
        layer.spikes += fmt::format("{:016x}", bits);
      }
    }
  }

  // There is none if nothing was added, or if the neurons do not spike.
  std::optional<SpikeRaster> finish() const {
    if (layers_.empty()) return std::nullopt;
    SpikeRaster raster{time_steps_, tokens_, {}};
    for (const Layer& layer : layers_) {
      const int64_t chances = layer.channels * time_steps_ * std::ssize(tokens_);
      const double rate = static_cast<double>(layer.fired) / static_cast<double>(chances);
      raster.layers.push_back({layer.name, layer.channels, layer.shown(), rate, layer.spikes});
    }
    return raster;
  }

 private:
  static constexpr size_t kMaxTokens = 256;

  struct Layer {
    std::string name;
    int64_t channels = 0;
    int64_t fired = 0;
    std::string spikes;

    int64_t shown() const { return std::min<int64_t>(channels, 64); }
  };

  int64_t time_steps_;
  std::vector<std::string> tokens_;
  std::vector<Layer> layers_;
};

}  // namespace

Json generate_json(const Model::State& model, const Generation& generation, const OnText& on_text) {
  RasterRecorder raster(model.stored.folder.config().request.time_steps);
  const auto record = [&](std::string_view text, const Engine& engine) {
    if (generation.raster) raster.add(text, engine);
  };
  const Generated generated = continue_text(model, generation.prompt, generation.options, on_text, record);
  return wire::write(GeneratedText{.model_id = model.stored.model_id,
                                   .prompt = generation.prompt,
                                   .text = generated.text,
                                   .tokens = generated.tokens,
                                   .tokens_per_second = static_cast<double>(generated.tokens) / generated.seconds,
                                   .seed = generated.seed,
                                   .finish_reason = generated.finish_reason,
                                   .raster = raster.finish()});
}

Json generate_task(const Model::State& model, const Json& options) {
  return generate_json(model, read_generation(options, kServerLimits), {});
}

Json generate(const std::string& id, const Json& options, const std::function<bool()>& keep_going) {
  const Device device = read_generation(options, kServerLimits).device.value_or(Device::cpu);
  return run_in_child({.task = "generate", .model = id, .device = device}, options, keep_going);
}

}  // namespace spikefit::api
