// A checkpoint with one file replaced. Its digest is put right, so that the parser behind the digest is reached.
#include <array>

#include "base/hash.h"
#include "base/json.h"
#include "request/request.h"
#include "support/scratch_folder.h"
#include "targets.h"
#include "train/model_folder/model_folder.h"

namespace spikefit::fuzz {
namespace {

constexpr std::array kFiles{"artifact_manifest.json", "config.json", "model.safetensors", "second_moment.safetensors"};
constexpr int64_t kVocabulary = 4;
constexpr double kLargestPlanMb = 16;

struct Checkpoint {
  Checkpoint() {
    engine.initialize();
    save_model(engine, {.request = request, .vocab_size = kVocabulary, .step = 1, .train_loss = 1.5}, {}, folder, true);
    for (const char* name : kFiles) good.push_back(read_file(folder / name, kMaxJsonBytes));
  }

  void replace(size_t file, std::string_view content) {
    std::string manifest = good[0];
    if (file != 0)
      manifest.replace(manifest.find(sha256(good[file]), manifest.find(kFiles[file])), 64, sha256(content));
    overwrite(folder / kFiles[replaced], good[replaced]);
    overwrite(folder / kFiles[0], manifest);
    overwrite(folder / kFiles[replaced = file], content);
  }

  Request request = with_defaults({.architecture = Architecture::sparse_event_memory,
                                   .d_model = 8,
                                   .num_blocks = 1,
                                   .time_steps = 1,
                                   .batch_size = 1,
                                   .seq_len = 2},
                                  Device::cpu);
  Engine engine{{.request = request, .vocab_size = kVocabulary}};
  ScratchFolder scratch;
  fs::path folder = scratch / "checkpoint";
  std::vector<std::string> good;
  size_t replaced = 0;
};

Checkpoint& checkpoint() {
  static Checkpoint one;
  return one;
}

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  for (const std::string& content : checkpoint().good) all.push_back(static_cast<char>(all.size()) + content);
  return all;
}

void read(std::string_view input) {
  const size_t file = take_choice(input, kFiles.size());
  checkpoint().replace(file, input);
  const ModelFolder model(checkpoint().folder);
  model.attachments();
  if (model.config().request == checkpoint().request && model.config().vocab_size == kVocabulary) {
    model.load_weights(checkpoint().engine);
    return model.load_optimizer(checkpoint().engine);
  }
  const Spec spec = model.spec(Purpose::generation, Device::cpu, 2, 1);
  if (footprint(spec).planned_mb > kLargestPlanMb) throw Error(ErrorKind::does_not_fit, "It is too large to try.");
  Engine engine(spec);
  model.load_weights(engine);
  require(std::ssize(engine.next(0)) == spec.vocab_size, "there is a logit for each token");
}

}  // namespace

const Target kModel{"model", seeds, read};

}  // namespace spikefit::fuzz
