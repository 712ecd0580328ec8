// The commands that run a model: generate, eval and score.
#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "api/evaluation.h"
#include "base/process.h"
#include "base/spelling.h"
#include "capacity/devices.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/report.h"
#include "cli/terminal.h"

namespace spikefit::cli {
namespace {

// The model that the first operand names. On `cuda`, this process is pinned to the card that a job would use.
Model::State open_model(const Arguments& arguments) {
  const Device device = arguments.has("--device") ? api::device_named(*arguments.get("--device")) : default_device();
  if (!arguments.has("--device")) print(no_gpu_note({}), stderr);
  Model::State model = api::open_model(arguments.operands[0], device, true);
  model.gate.on_wait = print_waits();
  if (device == Device::cuda) {
    if (const auto card = read_memory_for_launch(device).gpu_uuid) pin_process(*card);
  }
  return model;
}

// The flags that stand for these fields, as the body of an HTTP call would give them.
Json options_from(const Arguments& arguments, const std::vector<Field>& fields) {
  Json given = Json::object();
  for (const Field& field : fields) {
    const std::optional<std::string> value = arguments.get(field.flag());
    if (value) given[field.name] = field.type == FieldType::boolean ? "true" : *value;
  }
  return given;
}

int run_generate(const Arguments& arguments) {
  Json given = options_from(arguments, api::generation_fields(api::kLocalLimits));
  given["stop"] = arguments.all("--stop");
  const api::Generation generation = api::read_generation(given, api::kLocalLimits);
  const PreferredOomVictim before_any_job;
  const Model::State model = open_model(arguments);
  if (arguments.json()) {
    print_json(api::generate_json(model, generation, {}));
    return kDone;
  }
  const bool to_person = is_terminal(stdout);
  std::string unprinted = generation.prompt;
  const auto show = [&](std::string_view text) {
    if (text.empty()) return true;
    const std::string next = std::exchange(unprinted, {}).append(text);
    print(to_person ? inert_lines(next) : next);
    return true;
  };
  api::continue_text(model, generation.prompt, generation.options, show);
  show("\n");
  return kDone;
}

api::EvaluationCall call_from(const Arguments& arguments, api::Measure measure) {
  api::EvaluationCall call = api::read_evaluation(options_from(arguments, api::evaluation_fields(measure)), measure);
  call.documents.files = text_from(arguments, 1);
  return call;
}

// A damaged model is reported before the text is read.
Model::State open_verified(const Arguments& arguments) {
  Model::State model = open_model(arguments);
  model.stored.folder.verify();
  return model;
}

std::string rounded(double count) { return with_commas(std::llround(count)); }

std::string operations_table(const Evaluation& evaluation) {
  const Operations &own = evaluation.operations_per_token, &twin = evaluation.non_spiking_twin.operations_per_token;
  std::vector<Row> rows = {{"PART", "ACCUMULATES", "MULTIPLY-ACCUMULATES", "NON-SPIKING TWIN"}};
  for (size_t at = 0; at < own.parts.size(); ++at) {
    const Operations::Part& part = own.parts[at];
    rows.push_back({part.name, rounded(part.accumulates), rounded(part.multiply_accumulates),
                    rounded(twin.parts[at].multiply_accumulates)});
  }
  rows.push_back(
      {"all", rounded(own.accumulates), rounded(own.multiply_accumulates), rounded(twin.multiply_accumulates)});
  return fmt::format(
      "\nOperations for each token, estimated:\n{}"
      "At 0.9 pJ an accumulate and 4.6 pJ a multiply-accumulate (45 nm), that is {} pJ, and {} pJ for the twin.\n",
      table(std::move(rows), "  "), rounded(evaluation.energy_pj_per_token),
      rounded(evaluation.non_spiking_twin.energy_pj_per_token));
}

int run_eval(const Arguments& arguments) {
  const api::EvaluationCall call = call_from(arguments, api::Measure::evaluate);
  const PreferredOomVictim before_any_job;
  const Evaluation evaluation = api::evaluate_documents(open_verified(arguments), call.documents, call.options);
  return answer(arguments, wire::write(evaluation), [&](Json figures) {
    for (const char* key : {"operations_per_token", "energy_pj_per_token", "non_spiking_twin"}) figures.erase(key);
    const char* note =
        evaluation.bits_per_byte ? "" : "There is no bits_per_byte: the tokens do not give this text back.\n";
    return listing(figures) + note + operations_table(evaluation);
  });
}

int run_score(const Arguments& arguments) {
  const api::EvaluationCall call = call_from(arguments, api::Measure::score);
  const PreferredOomVictim before_any_job;
  const api::ScoreList list =
      api::score_documents(open_verified(arguments), call.documents, call.options, call.by_line);
  if (arguments.json()) {
    print_json(wire::write(list));
    return kDone;
  }
  print(inert(list.text_summary.value_or("")) + '\n', stderr);
  std::string rows = "log_likelihood\ttokens\n";
  for (const Score& score : list.scores) rows += fmt::format("{:.4f}\t{}\n", score.log_likelihood, score.tokens);
  print(rows);
  return kDone;
}

}  // namespace

std::vector<Command> inference_commands() {
  const GenerateOptions usual;
  const std::vector<Flag> device = {{"--device", "NAME", "cuda or cpu (default: as for train)"}};
  const std::vector<Flag> sampling = {
      {"--prompt", "TEXT", "The text to go on from"},
      {"--max-tokens", "N", fmt::format("The most to write (default: {})", usual.max_tokens)},
      {"--stop", "TEXT", "End just before this text. It may repeat"},
      {"--ignore-eos", "", "Go on past the tokenizer's end token"},
      {"--temperature", "X", fmt::format("0 takes the likeliest token (default: {})", usual.temperature)},
      {"--top-k", "N", "Draw from only this many of the likeliest (default: 0, for all)"},
      {"--top-p", "X", "Draw from the fewest that hold this share (default: 1)"},
      {"--seed", "N", "The same seed gives the same text (default: a fresh one)"}};
  const std::vector<Flag> windows = {
      {"--seq-len", "N", "Tokens in each window (default: the model's own)"},
      {"--stride", "N", "Start a window every N tokens, so that they overlap (default: --seq-len)"},
      {"--precision", "NAME", "fp32, or mixed, which is faster and rougher (default: fp32)"}};
  const std::vector<Flag> lines = {{"--lines", "", "Score each line, not each file or record"}};
  return {
      {"generate", "MODEL", "Write text. MODEL is a model id, a job id or a model folder", 1, 1, sampling + device,
       run_generate},
      {"eval", "MODEL FILE...", "Measure a model's loss, firing and operations on a text", 2, kAnyNumber,
       windows + device + text_flags(), run_eval},
      {"score", "MODEL FILE...", "Give the log-likelihood of each document", 2, kAnyNumber,
       lines + windows + device + text_flags(), run_score},
  };
}

}  // namespace spikefit::cli
