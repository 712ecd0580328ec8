#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/inference.h"
#include "base/wire.h"
#include "request/fields.h"

// Evaluating a model on a text, and scoring documents, for all interfaces. docs/evaluation.md explains the figures.
namespace spikefit::api {

// What to read. One of the three is given.
struct Documents {
  Text files;
  std::optional<std::vector<std::string>> texts;
  std::optional<std::string> dataset;
};

struct ScoreList {
  std::vector<Score> scores;
  int64_t seq_len = 0;
  int64_t stride = 0;
  std::optional<std::string> text_summary;  // For files and datasets.
};

// These store nothing. They throw InvalidRequest and ModelDoesNotFit.
Evaluation evaluate_documents(const Model::State& model, const Documents& documents, const EvaluateOptions& options);
ScoreList score_documents(const Model::State& model, const Documents& documents, const EvaluateOptions& options,
                          bool by_line);

// A call's options, as the command line and HTTP give them.
struct EvaluationCall {
  Documents documents;
  EvaluateOptions options;
  std::optional<Device> device;
  bool by_line = false;
};

enum class Measure { evaluate, score };

// All the options but `texts`, which is a list.
std::vector<Field> evaluation_fields(Measure measure);
// Throws InvalidRequest with every field at fault.
EvaluationCall read_evaluation(const Json& given, Measure measure);

// What api::evaluate() and api::score() run in their child process.
Json evaluate_task(const Model::State& model, const Json& options);
Json score_task(const Model::State& model, const Json& options);

}  // namespace spikefit::api

namespace spikefit::wire {

const Object<Operations::Part>& describe(Of<Operations::Part>);
const Object<Operations>& describe(Of<Operations>);
const Object<Evaluation::Twin>& describe(Of<Evaluation::Twin>);
const Object<Evaluation>& describe(Of<Evaluation>);
const Object<Score>& describe(Of<Score>);
const Object<api::ScoreList>& describe(Of<api::ScoreList>);

// The bodies of api::evaluate() and api::score().
Json evaluate_options_schema(Json& named);
Json score_options_schema(Json& named);

}  // namespace spikefit::wire
