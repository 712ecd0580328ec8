#include "api/answers.h"

#include <array>

#include "api/options.h"
#include "jobs/home.h"

namespace spikefit::wire {

using namespace api;

namespace {

std::optional<std::string> unless_empty(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

std::optional<std::string> text_of(const std::optional<Message>& message) {
  return message ? std::optional(message->text) : std::nullopt;
}

}  // namespace

// clang-format off
const Object<JobList>& describe(Of<JobList>) {
  static const Object<JobList> object{"Jobs", "A page of jobs, newest first", {
    {"jobs", &JobList::jobs},
    {"total", &JobList::total},
    {"limit", &JobList::limit},
    {"offset", &JobList::offset},
  }};
  return object;
}

const Object<ModelList>& describe(Of<ModelList>) {
  static const Object<ModelList> object{"Models", "A page of models, newest first", {
    {"models", &ModelList::models},
    {"total", &ModelList::total},
    {"limit", &ModelList::limit},
    {"offset", &ModelList::offset},
  }};
  return object;
}

const Object<text::Dataset>& describe(Of<text::Dataset>) {
  static const Object<text::Dataset> object{"Dataset",
      "A stored text. One that is `damaged` can only be deleted or added again, and `error` says why", {
    {"dataset_id", &text::Dataset::id},
    {"name", &text::Dataset::name},
    {"bytes", &text::Dataset::bytes},
    {"documents", &text::Dataset::documents},
    {"preview", &text::Dataset::preview},
    {"created_at", &text::Dataset::created, KeyKind::time},
    {"summary", [](const text::Dataset& dataset) { return text::summary(jobs::home_path(), dataset).text; }},
    {"summary_message", [](const text::Dataset& dataset) { return text::summary(jobs::home_path(), dataset); }},
    {"files", [](const text::Dataset& dataset) { return dataset.reading.files; }},
    {"text_field", [](const text::Dataset& dataset) { return unless_empty(dataset.reading.fields); }},
    {"empty_records", [](const text::Dataset& dataset) { return dataset.reading.empty_records; }},
    {"left_out_files", [](const text::Dataset& dataset) { return dataset.reading.left_out_files; }},
    {"left_out", [](const text::Dataset& dataset) { return unless_empty(dataset.reading.left_out); }},
    {"validation_dataset", [](const text::Dataset& dataset) { return unless_empty(dataset.reading.validation_id); }},
    {"damaged", [](const text::Dataset& dataset) { return dataset.damage.has_value(); }},
    {"error", [](const text::Dataset& dataset) { return text_of(dataset.damage); }},
  }};
  return object;
}

const Object<DatasetList>& describe(Of<DatasetList>) {
  static const Object<DatasetList> object{"Datasets", "The datasets, newest first", {
    {"datasets", &DatasetList::datasets},
  }};
  return object;
}

const Object<text::TokenizerInfo>& describe(Of<text::TokenizerInfo>) {
  static const Object<text::TokenizerInfo> object{"Tokenizer",
      "`available` is false for a well-known tokenizer that is not fetched yet", {
    {"name", &text::TokenizerInfo::name},
    {"vocab_size", &text::TokenizerInfo::vocab_size},
    {"source", &text::TokenizerInfo::source},
    {"available", [](const text::TokenizerInfo& tokenizer) { return !tokenizer.digest.empty(); }},
    {"damaged", [](const text::TokenizerInfo& tokenizer) { return tokenizer.damage.has_value(); }},
    {"error", [](const text::TokenizerInfo& tokenizer) { return text_of(tokenizer.damage); }},
  }};
  return object;
}

const Object<TokenizerList>& describe(Of<TokenizerList>) {
  static const Object<TokenizerList> object{"Tokenizers", "The tokenizers", {
    {"tokenizers", &TokenizerList::tokenizers},
  }};
  return object;
}

const Object<Cleanup>& describe(Of<Cleanup>) {
  static const Object<Cleanup> object{"Cleanup", "What was removed from the home folder, or would be", {
    {"freed_bytes", &Cleanup::freed_bytes},
    {"checkpoint_bytes", &Cleanup::checkpoint_bytes},
    {"text_bytes", &Cleanup::text_bytes},
    {"leftover_bytes", &Cleanup::leftover_bytes},
    {"busy", &Cleanup::busy},
    {"dry_run", &Cleanup::dry_run},
    {"paths", &Cleanup::paths},
  }};
  return object;
}

const Object<DiskUsage>& describe(Of<DiskUsage>) {
  static const Object<DiskUsage> object{"DiskUsage", "What takes the room in the home folder", {
    {"home", &DiskUsage::home},
    {"total_bytes", &DiskUsage::total_bytes},
    {"job_bytes", &DiskUsage::job_bytes},
    {"model_bytes", &DiskUsage::model_bytes},
    {"text_bytes", &DiskUsage::text_bytes},
    {"tokenizer_bytes", &DiskUsage::tokenizer_bytes},
    {"other_bytes", &DiskUsage::other_bytes},
    {"cleanable_bytes", &DiskUsage::cleanable_bytes},
    {"free_bytes", &DiskUsage::free_bytes},
    {"largest", &DiskUsage::largest},
  }};
  return object;
}

const Object<DiskUsage::Item>& describe(Of<DiskUsage::Item>) {
  static const Object<DiskUsage::Item> object{"DiskItem", "A job, model, dataset or other entry of the home folder", {
    {"path", &DiskUsage::Item::path},
    {"name", &DiskUsage::Item::name},
    {"bytes", &DiskUsage::Item::bytes},
  }};
  return object;
}

const Object<Deleted>& describe(Of<Deleted>) {
  static const Object<Deleted> object{"Deleted", "The id of what was deleted", {
    {"deleted", &Deleted::deleted},
  }};
  return object;
}

const Object<MetricRow>& describe(Of<MetricRow>) {
  static const Object<MetricRow> object{"Metric", "One step of a job, or the mean of several", {
    {"step", &MetricRow::step},
    {"train_loss", &MetricRow::train_loss},
    {"validation_loss", &MetricRow::validation_loss},
    {"validation_step", &MetricRow::validation_step},
    {"learning_rate", &MetricRow::learning_rate},
    {"gradient_norm", &MetricRow::gradient_norm},
    {"tokens_per_second", &MetricRow::tokens_per_second},
    {"firing_rates", &MetricRow::firing_rates},
  }};
  return object;
}

const Object<MetricTable>& describe(Of<MetricTable>) {
  static const Object<MetricTable> object{"Metrics",
      "A job's figures by step. `more` says to ask again after the last row", {
    {"job_id", &MetricTable::job_id},
    {"layers", &MetricTable::layers},
    {"steps_per_row", &MetricTable::steps_per_row},
    {"more", &MetricTable::more},
    {"metrics", &MetricTable::metrics},
  }};
  return object;
}

const Object<SpikeRaster::Layer>& describe(Of<SpikeRaster::Layer>) {
  static const Object<SpikeRaster::Layer> object{"RasterLayer",
      "`spikes` has 16 hexadecimal digits for each token and time step; bit c is channel c", {
    {"name", &SpikeRaster::Layer::name},
    {"channels", &SpikeRaster::Layer::channels},
    {"shown", &SpikeRaster::Layer::shown},
    {"firing_rate", &SpikeRaster::Layer::firing_rate},
    {"spikes", &SpikeRaster::Layer::spikes},
  }};
  return object;
}

const Object<SpikeRaster>& describe(Of<SpikeRaster>) {
  static const Object<SpikeRaster> object{"Raster", "The spikes behind the first 256 new tokens", {
    {"time_steps", &SpikeRaster::time_steps},
    {"tokens", &SpikeRaster::tokens},
    {"layers", &SpikeRaster::layers},
  }};
  return object;
}

const Enumeration& describe(Of<FinishReason>) {
  static const Enumeration reasons{"FinishReason", {"length", "end_token", "stop"}};
  return reasons;
}

const Object<GeneratedText>& describe(Of<GeneratedText>) {
  static const Object<GeneratedText> object{"Generation", "`text` is what follows the prompt", {
    {"model_id", &GeneratedText::model_id},
    {"prompt", &GeneratedText::prompt},
    {"text", &GeneratedText::text},
    {"tokens", &GeneratedText::tokens},
    {"tokens_per_second", &GeneratedText::tokens_per_second},
    {"seed", &GeneratedText::seed},
    {"finish_reason", &GeneratedText::finish_reason},
    {"raster", &GeneratedText::raster},
  }};
  return object;
}

const Object<Config::Limits>& describe(Of<Config::Limits>) {
  static const Object<Config::Limits> object{"Limits", "The most that one call may ask for", {
    {"upload_bytes", &Config::Limits::upload_bytes},
    {"max_tokens", &Config::Limits::max_tokens},
    {"prompt_bytes", &Config::Limits::prompt_bytes},
    {"page_size", &Config::Limits::page_size},
  }};
  return object;
}

const Object<Config>& describe(Of<Config>) {
  static const Object<Config> object{"Config", "The request's fields, defaults and presets, and the server's limits", {
    {"version", &Config::version},
    {"default_device", &Config::default_device},
    {"gpu_found", &Config::gpu_found},
    {"defaults", &Config::defaults},
    {"presets", [](const Config&) { return presets(); }, schema<Entries<Request>>},
    {"fields", &Config::fields},
    {"generation", [](const Config&) { return generation_defaults(); }, generate_options_schema},
    {"limits", &Config::limits},
  }};
  return object;
}

const Object<ErrorAnswer::Detail>& describe(Of<ErrorAnswer::Detail>) {
  static const Object<ErrorAnswer::Detail> object{"Detail",
      "`code` names the sentence in `message`, and `arguments` has the values in it", {
    {"message", &ErrorAnswer::Detail::message},
    {"kind", &ErrorAnswer::Detail::kind},
    {"code", &ErrorAnswer::Detail::code},
    {"arguments", &ErrorAnswer::Detail::arguments},
    {"fields", &ErrorAnswer::Detail::fields, KeyKind::omitted_unset},
    {"field_messages", &ErrorAnswer::Detail::field_messages, KeyKind::omitted_unset},
    {"capacity", &ErrorAnswer::Detail::capacity, KeyKind::omitted_unset},
    {"request", &ErrorAnswer::Detail::request, KeyKind::omitted_unset},
  }};
  return object;
}

const Object<ErrorAnswer>& describe(Of<ErrorAnswer>) {
  static const Object<ErrorAnswer> object{"Error", "The body of every failure", {
    {"detail", &ErrorAnswer::detail},
  }};
  return object;
}
// clang-format on

Json generate_options_schema(Json& named) {
  return reference(named, "GenerateOptions", [&] {
    Json options = fields_schema("How to continue a prompt", generation_fields(kServerLimits), generation_defaults());
    options["properties"]["stop"] = {
        {"description", "The text ends just before the first of these"},
        {"anyOf", Json::array({schema<std::vector<std::string>>(named), schema<std::string>(named)})}};
    return options;
  });
}

Json tokenizer_name_schema(Json& named) {
  return reference(named, "TokenizerName", [] {
    Field name = *find_field("tokenizer");
    name.name = "name";
    Json schema = fields_schema("The tokenizer to fetch", std::array{name}, Json::object());
    schema["required"] = Json::array({name.name});
    return schema;
  });
}

}  // namespace spikefit::wire
