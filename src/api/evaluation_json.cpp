// The options and answers of evaluation and scoring, as JSON.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/child.h"
#include "api/evaluation.h"
#include "base/error.h"
#include "request/schema.h"
#include "request/values.h"

namespace spikefit::api {
namespace {

Json evaluation_defaults() { return {{"precision", to_string(EvaluateOptions().precision)}}; }

Json measure_in_child(Measure measure, const std::string& id, const Json& options,
                      const std::function<bool()>& keep_going) {
  const EvaluationCall call = read_evaluation(options, measure);
  if (call.documents.texts.has_value() == call.documents.dataset.has_value()) {
    fail_field("texts", "texts_or_dataset", "Give either texts, a list of documents, or dataset, a dataset's id.");
  }
  const char* task = measure == Measure::evaluate ? "evaluate" : "score";
  return run_in_child({.task = task, .model = id, .device = call.device.value_or(Device::cpu)}, options, keep_going);
}

}  // namespace

// clang-format off
std::vector<Field> evaluation_fields(Measure measure) {
  using enum FieldType;
  const Field& seq_len = *find_field("seq_len");
  std::vector<Field> fields = {
    {.name = "dataset", .type = text, .help = "A dataset's id, in place of texts", .maximum = 200},
    {.name = "seq_len", .type = integer, .help = "Tokens in each window; the model's own unless given",
     .minimum = seq_len.minimum, .maximum = seq_len.maximum, .nullable = true},
    {.name = "stride", .type = integer, .help = "Tokens from one window's start to the next; seq_len unless given",
     .minimum = 1, .maximum = seq_len.maximum, .nullable = true},
    {.name = "precision", .type = choice, .help = "mixed is faster, but its scores are rougher",
     .choices = find_field("precision")->choices},
    {.name = "device", .type = choice, .help = "Where to run the model", .choices = find_field("device")->choices},
  };
  if (measure == Measure::score) {
    fields.push_back({.name = "lines", .type = boolean, .help = "Score each line of the dataset, not each document"});
  }
  return fields;
}
// clang-format on

EvaluationCall read_evaluation(const Json& given, Measure measure) {
  if (!given.is_object()) fail(ErrorKind::invalid_request, "options_not_object", "The options must be a JSON object.");
  InvalidRequest::FieldMessages faults;
  Json others = given;
  others.erase("texts");
  Json values = evaluation_defaults();
  // `texts` is listed too, so that a misspelling of it is told the right name.
  std::vector<Field> fields = evaluation_fields(measure);
  fields.push_back({.name = "texts", .type = FieldType::text});
  values.update(parse_values(fields, others, faults));
  const Json texts = given.value("texts", Json());
  if (!texts.is_null() && !(texts.is_array() && std::ranges::all_of(texts, &Json::is_string))) {
    faults["texts"] = message("texts_not_a_list", "texts must be a list of strings, one for each document.");
  }
  if (!faults.empty()) throw InvalidRequest(std::move(faults));
  return {.documents = {.texts = wire::read<std::optional<std::vector<std::string>>>(texts),
                        .dataset = wire::read<std::optional<std::string>>(values["dataset"])},
          .options = {.seq_len = wire::read<std::optional<int64_t>>(values["seq_len"]),
                      .stride = wire::read<std::optional<int64_t>>(values["stride"]),
                      .precision = values["precision"] == "mixed" ? Precision::mixed : Precision::fp32},
          .device = wire::read<std::optional<Device>>(values["device"]),
          .by_line = values.value("lines", false)};
}

Json evaluate_task(const Model::State& model, const Json& options) {
  const EvaluationCall call = read_evaluation(options, Measure::evaluate);
  return wire::write(evaluate_documents(model, call.documents, call.options));
}

Json score_task(const Model::State& model, const Json& options) {
  const EvaluationCall call = read_evaluation(options, Measure::score);
  return wire::write(score_documents(model, call.documents, call.options, call.by_line));
}

Json evaluate(const std::string& id, const Json& options, const std::function<bool()>& keep_going) {
  return measure_in_child(Measure::evaluate, id, options, keep_going);
}

Json score(const std::string& id, const Json& options, const std::function<bool()>& keep_going) {
  return measure_in_child(Measure::score, id, options, keep_going);
}

}  // namespace spikefit::api

namespace spikefit::wire {
namespace {

Json options_schema(Json& named, std::string_view name, std::string_view description, api::Measure measure) {
  return reference(named, name, [&] {
    Json options = fields_schema(description, api::evaluation_fields(measure), api::evaluation_defaults());
    options["properties"]["texts"] = schema<std::vector<std::string>>(named);
    options["properties"]["texts"]["description"] = "The documents";
    return options;
  });
}

Entries<Operations::Part> parts_of(const Operations& operations) {
  Entries<Operations::Part> parts;
  for (const Operations::Part& part : operations.parts) parts.emplace_back(part.name, part);
  return parts;
}

std::optional<Entries<double>> firing_rates_of(const Evaluation& evaluation) {
  if (evaluation.layers.empty()) return std::nullopt;
  Entries<double> rates;
  for (const auto& [name, rate] : evaluation.layers) rates.emplace_back(name, rate);
  return rates;
}

}  // namespace

// clang-format off
const Object<Operations::Part>& describe(Of<Operations::Part>) {
  static const Object<Operations::Part> object{"PartOperations", "One part's operations, summed over the blocks", {
    {"accumulates", &Operations::Part::accumulates},
    {"multiply_accumulates", &Operations::Part::multiply_accumulates},
  }};
  return object;
}

const Object<Operations>& describe(Of<Operations>) {
  static const Object<Operations> object{"Operations", "An estimate of the whole model's operations for one token", {
    {"accumulates", &Operations::accumulates},
    {"multiply_accumulates", &Operations::multiply_accumulates},
    {"parts", parts_of},
  }};
  return object;
}

const Object<Evaluation::Twin>& describe(Of<Evaluation::Twin>) {
  static const Object<Evaluation::Twin> object{"Twin", "The same model with neurons that do not spike", {
    {"operations_per_token", &Evaluation::Twin::operations_per_token},
    {"energy_pj_per_token", &Evaluation::Twin::energy_pj_per_token},
  }};
  return object;
}

const Object<Evaluation>& describe(Of<Evaluation>) {
  static const Object<Evaluation> object{"Evaluation", "A model's figures on every token of a text but the first", {
    {"loss", &Evaluation::loss},
    {"perplexity", &Evaluation::perplexity},
    {"word_perplexity", &Evaluation::word_perplexity},
    {"bits_per_byte", &Evaluation::bits_per_byte},
    {"unknown_token_share", &Evaluation::unknown_token_share},
    {"tokens", &Evaluation::tokens},
    {"words", &Evaluation::words},
    {"seq_len", &Evaluation::seq_len},
    {"stride", &Evaluation::stride},
    {"precision", [](const Evaluation& evaluation) { return to_string(evaluation.precision); }},
    {"firing_rates", firing_rates_of},
    {"synaptic_operations_per_token", &Evaluation::synaptic_operations_per_token},
    {"operations_per_token", &Evaluation::operations_per_token},
    {"energy_pj_per_token", &Evaluation::energy_pj_per_token},
    {"non_spiking_twin", &Evaluation::non_spiking_twin},
    {"text_summary", &Evaluation::text_summary},
  }};
  return object;
}

const Object<Score>& describe(Of<Score>) {
  static const Object<Score> object{"Score", "The log-likelihood, in nats, of a document's tokens after its first", {
    {"log_likelihood", &Score::log_likelihood},
    {"tokens", &Score::tokens},
  }};
  return object;
}

const Object<api::ScoreList>& describe(Of<api::ScoreList>) {
  static const Object<api::ScoreList> object{"Scores", "A score for each document, in their order", {
    {"scores", &api::ScoreList::scores},
    {"seq_len", &api::ScoreList::seq_len},
    {"stride", &api::ScoreList::stride},
    {"text_summary", &api::ScoreList::text_summary},
  }};
  return object;
}
// clang-format on

Json evaluate_options_schema(Json& named) {
  return options_schema(named, "EvaluateOptions", "The text to evaluate on, and how", api::Measure::evaluate);
}

Json score_options_schema(Json& named) {
  return options_schema(named, "ScoreOptions", "The documents to score, and how", api::Measure::score);
}

}  // namespace spikefit::wire
