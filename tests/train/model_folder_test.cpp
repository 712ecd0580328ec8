#include <sys/stat.h>

#include <cmath>
#include <cstring>
#include <random>

#include "tiny_run.h"

namespace spikefit {
namespace {

constexpr const char* kManifest = "artifact_manifest.json";
constexpr const char* kWeights = "model.safetensors";

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

class Folder : public testing::Test {
 protected:
  Folder() {
    engine_.initialize();
    save_model(engine_, config_, attachments_, path_);
  }

  void load() { ModelFolder(path_).load_weights(engine_); }

  // As a faulty writer would: with a digest that matches.
  void rewrite(const char* name, const std::string& content) {
    const std::string manifest = bytes_of(path_ / kManifest);
    write_file(path_ / kManifest, replaced(manifest, sha256_of_file(path_ / name), sha256(content)));
    write_file(path_ / name, content);
  }

  void expect_refused(const char* name, const std::string& content, std::string_view words) {
    const std::string before = bytes_of(path_ / name);
    rewrite(name, content);
    EXPECT_TRUE(fails(ErrorKind::damaged, words, [&] { load(); })) << words;
    EXPECT_TRUE(fails(ErrorKind::damaged, name, [&] { load(); })) << words;
    rewrite(name, before);
  }

  ScratchFolder scratch_;
  fs::path path_ = scratch_ / "model";
  Attachments attachments_ = {{"tokenizer.json", "{}"}};
  ModelConfig config_{.request = tiny_request(Architecture::sparse_event_memory), .vocab_size = 50, .step = 7};
  Engine engine_{{.request = config_.request, .vocab_size = 50}};
};

TEST_F(Folder, TensorsLargerThanTheBufferComeBackByteForByte) {
  config_.vocab_size = 12001;
  Engine saved({.request = config_.request, .vocab_size = 12001});
  saved.initialize();
  save_model(saved, config_, attachments_, scratch_ / "first");
  const ModelFolder first(scratch_ / "first");
  Engine loaded(first.spec(Purpose::training, Device::cpu, 12, 1));
  first.load_weights(loaded);
  save_model(loaded, first.config(), first.attachments(), scratch_ / "second");
  EXPECT_EQ(bytes_of(scratch_ / "first" / kManifest), bytes_of(scratch_ / "second" / kManifest));
}

TEST_F(Folder, ACheckpointCopiesToAModelEvenOnceDeleted) {
  save_checkpoint(engine_, config_, attachments_, scratch_ / "run");
  const ModelFolder checkpoint(*last_checkpoint(scratch_ / "run"));
  fs::remove_all(scratch_ / "run");
  checkpoint.copy_to(scratch_ / "copy");
  EXPECT_EQ(bytes_of(scratch_ / "copy" / kManifest), bytes_of(path_ / kManifest));
  EXPECT_EQ(checkpoint.file_names(), (std::vector<std::string>{"config.json", kWeights, "tokenizer.json", kManifest}));
  ModelFolder(scratch_ / "copy").verify();
}

TEST_F(Folder, NeverReplacesAModelOrSavesWeightsThatAreNotFinite) {
  const std::string before = bytes_of(path_ / kManifest);
  config_.step = 8;
  EXPECT_TRUE(fails(ErrorKind::io, "not empty", [&] { save_model(engine_, config_, {}, path_); }));
  EXPECT_EQ(bytes_of(path_ / kManifest), before);

  const std::vector<float> row(24, INFINITY);
  engine_.write(0, Slot::weights, 0, 1, row.data());
  EXPECT_TRUE(fails(ErrorKind::diverged, "not finite", [&] { save_model(engine_, config_, {}, scratch_ / "new"); }));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch_.path()), {}), 1);
}

TEST_F(Folder, AnyChangedCutOrMissingFileIsRefusedByName) {
  std::mt19937 random(3);
  for (const char* name : {kWeights, "config.json", "tokenizer.json"}) {
    const std::string whole = bytes_of(path_ / name);
    const auto refused = [&] {
      return fails(ErrorKind::damaged, name, [&] { ModelFolder(path_).verify(); }) &&
             fails(ErrorKind::damaged, name, [&] { load(), ModelFolder(path_).attachments(); });
    };
    for (int trial = 0; trial < 60; ++trial) {
      std::string bytes = whole;
      const size_t place = random() % (trial % 2 == 0 ? bytes.size() : std::min<size_t>(bytes.size(), 1500));
      bytes[place] = static_cast<char>(bytes[place] ^ (1 << random() % 8));
      write_file(path_ / name, trial % 5 == 0 ? bytes.substr(0, place) : bytes);
      ASSERT_TRUE(refused()) << name << " at " << place;
    }
    fs::remove(path_ / name);
    EXPECT_TRUE(refused());
    ::mkfifo((path_ / name).c_str(), 0600);
    EXPECT_TRUE(refused());
    write_file(path_ / name, whole);
  }
  EXPECT_TRUE(fails(ErrorKind::not_found, "no model folder", [&] { ModelFolder(scratch_ / "none"); }));
}

TEST_F(Folder, AMatchingDigestDoesNotExcuseBadTensors) {
  const std::string good = bytes_of(path_ / kWeights);
  expect_refused(kWeights, good + "x", "bytes, not");
  expect_refused(kWeights, std::string(64, '\xff'), "safetensors header");
  expect_refused(kWeights, replaced(good, "head.bias", "head.bios"), "no tensor head.bias");
  expect_refused(kWeights, replaced(good, "F32", "F16"), "dtype \"F16\"");
  expect_refused(kWeights, replaced(good, "[50,24]", "[24,50]"), "shape [24,50]");
  expect_refused(kWeights, replaced(good, "[0,", "[4,"), "data_offsets");
  expect_refused(kWeights, replaced(good, "__metadata__", "extra.weight"), "that the model has not");

  uint64_t header = 0;
  std::memcpy(&header, good.data(), 8);
  const auto with_first_value = [&](std::string_view tensor, std::string_view value) {
    const size_t offsets = good.find("\"data_offsets\":[", good.find(tensor)) + 16;
    return std::string(good).replace(8 + header + std::stoul(good.substr(offsets, 20)), 4, value);
  };
  expect_refused(kWeights, with_first_value("head.bias", "\xff\xff\xff\x7f"), "head.bias is not finite");
  expect_refused(kWeights, with_first_value("up.index", "\x01\x01\x01\x01"), "index");
  expect_refused(kWeights, with_first_value("up.index", "\xff\xff\xff\xff"), "index");
  load();
}

TEST_F(Folder, RefusesANewerFormatABadConfigAndAManifestThatLeadsElsewhere) {
  const std::string config = bytes_of(path_ / "config.json");
  expect_refused("config.json", replaced(config, "version\": 2", "version\": 3"), "has format version 3");
  expect_refused("config.json", replaced(config, "size\": 50", "size\": -5"), "vocab_size");
  expect_refused("config.json", replaced(config, "d_model\": 24", "d_model\": 2"), "d_model must be");
  expect_refused("config.json", "[]", "not a JSON object");

  const std::string manifest = bytes_of(path_ / kManifest);
  const auto refused = [&](const std::string& content, std::string_view words) {
    write_file(path_ / kManifest, content);
    return fails(ErrorKind::damaged, words, [&] { load(); });
  };
  EXPECT_TRUE(refused(replaced(manifest, "version\": 2", "version\": 9"), "has format version 9"));
  EXPECT_TRUE(refused(replaced(manifest, "tokenizer.json", "../tokenizer.json"), "not a file of the folder"));
  write_file(path_ / "notes.txt", "");
  EXPECT_TRUE(refused(replaced(manifest, "tokenizer.json", "notes.txt"), "tokenizer.json is not listed"));
}

TEST_F(Folder, KeepsTheLastTwoCheckpointsAndTheBest) {
  const fs::path run = scratch_ / "run";
  const auto save = [&](int64_t step, std::optional<double> loss) {
    save_checkpoint(engine_, {config_.request, 50, {}, step, {}, loss}, {}, run);
    std::vector<int64_t> kept;
    for (const fs::path& path : list_checkpoints(run)) kept.push_back(ModelFolder(path).config().step);
    EXPECT_EQ(std::distance(fs::directory_iterator(run), {}), kept.size());
    return kept;
  };
  using Steps = std::vector<int64_t>;
  save(1, 3.0);
  save(2, 2.0);
  EXPECT_EQ(save(3, 2.5), (Steps{2, 3}));
  EXPECT_EQ(save(4, {}), (Steps{2, 3, 4}));
  EXPECT_EQ(save(999999999, 2.1), (Steps{2, 4, 999999999}));
  EXPECT_EQ(save(1000000000, 1.9), (Steps{999999999, 1000000000}));
}

}  // namespace
}  // namespace spikefit
