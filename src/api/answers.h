#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/options.h"
#include "jobs/store/job_json.h"
#include "spikefit/spikefit.h"
#include "text/datasets/dataset.h"
#include "text/tokenizers/tokenizer_cache.h"

// What the functions of api.h answer with. answers.cpp lists the keys of each; see base/wire.h.
namespace spikefit::api {

struct JobList {
  std::vector<Job> jobs;
  int64_t total = 0;
  int64_t limit = 0;
  int64_t offset = 0;
};

struct ModelList {
  std::vector<spikefit::jobs::ModelSummary> models;
  int64_t total = 0;
  int64_t limit = 0;
  int64_t offset = 0;
};

struct DatasetList {
  std::vector<text::Dataset> datasets;
};

struct TokenizerList {
  std::vector<text::TokenizerInfo> tokenizers;
};

struct Deleted {
  std::string deleted;
};

struct MetricRow {
  int64_t step = 0;
  std::optional<double> train_loss;
  std::optional<double> validation_loss;
  std::optional<int64_t> validation_step;  // Where that loss was measured, which a thinned row's `step` does not say.
  std::optional<double> learning_rate;
  std::optional<double> gradient_norm;
  std::optional<double> tokens_per_second;
  std::optional<wire::Entries<double>> firing_rates;  // By layer, on the steps that measured them.
};

struct MetricTable {
  std::string job_id;
  std::vector<std::string> layers;
  int64_t steps_per_row = 1;
  bool more = false;  // There are later rows than these.
  std::vector<MetricRow> metrics;
};

// The spikes behind the first 256 new tokens of a generation.
struct SpikeRaster {
  struct Layer {
    std::string name;
    int64_t channels = 0;
    int64_t shown = 0;  // `spikes` holds this many of the first channels, up to 64.
    double firing_rate = 0;
    // 16 hexadecimal digits for each token and time step, in that order. Bit c of the number is channel c.
    std::string spikes;
  };

  int64_t time_steps = 0;
  std::vector<std::string> tokens;
  std::vector<Layer> layers;
};

struct GeneratedText {
  std::optional<std::string> model_id;  // Not set for a checkpoint.
  std::string prompt;
  std::string text;  // What follows the prompt.
  int64_t tokens = 0;
  std::optional<double> tokens_per_second;
  int64_t seed = 0;
  FinishReason finish_reason = FinishReason::length;
  std::optional<SpikeRaster> raster;
};

struct Config {
  struct Limits {
    int64_t upload_bytes = 0;
    int64_t max_tokens = 0;
    int64_t prompt_bytes = 0;
    int64_t page_size = 0;
  };

  std::string version;
  Device default_device = Device::cpu;
  bool gpu_found = false;
  Request defaults;
  std::vector<Field> fields;
  Limits limits;
};

struct ErrorAnswer {
  struct Detail {
    std::string message;
    std::string kind;  // An ErrorKind, or "http" for a fault of the HTTP exchange itself.
    std::string code;
    std::vector<Message::Argument> arguments;
    // An invalid request has these two: a sentence for each field at fault, and the same with its code.
    std::optional<wire::Entries<std::string>> fields;
    std::optional<wire::Entries<Message>> field_messages;
    // A launch that does not fit has these two.
    std::optional<Capacity> capacity;
    std::optional<Request> request;
  };

  Detail detail;
};

}  // namespace spikefit::api

namespace spikefit::wire {

const Object<api::JobList>& describe(Of<api::JobList>);
const Object<api::ModelList>& describe(Of<api::ModelList>);
const Object<text::Dataset>& describe(Of<text::Dataset>);
const Object<api::DatasetList>& describe(Of<api::DatasetList>);
const Object<text::TokenizerInfo>& describe(Of<text::TokenizerInfo>);
const Object<api::TokenizerList>& describe(Of<api::TokenizerList>);
const Object<api::Deleted>& describe(Of<api::Deleted>);
const Object<Cleanup>& describe(Of<Cleanup>);
const Object<DiskUsage>& describe(Of<DiskUsage>);
const Object<DiskUsage::Item>& describe(Of<DiskUsage::Item>);
const Object<api::MetricRow>& describe(Of<api::MetricRow>);
const Object<api::MetricTable>& describe(Of<api::MetricTable>);
const Object<api::SpikeRaster::Layer>& describe(Of<api::SpikeRaster::Layer>);
const Object<api::SpikeRaster>& describe(Of<api::SpikeRaster>);
const Enumeration& describe(Of<api::FinishReason>);
const Object<api::GeneratedText>& describe(Of<api::GeneratedText>);
const Object<api::Config::Limits>& describe(Of<api::Config::Limits>);
const Object<api::Config>& describe(Of<api::Config>);
const Object<api::ErrorAnswer::Detail>& describe(Of<api::ErrorAnswer::Detail>);
const Object<api::ErrorAnswer>& describe(Of<api::ErrorAnswer>);

// The bodies of api::generate() and api::fetch_tokenizer().
Json generate_options_schema(Json& named);
Json tokenizer_name_schema(Json& named);

}  // namespace spikefit::wire
