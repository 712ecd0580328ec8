// generate, eval and the `models` commands.
#include <fmt/format.h>

#include <cmath>
#include <memory>
#include <nlohmann/json.hpp>

#include "api/inference.h"
#include "api/local.h"
#include "base/process.h"
#include "base/spelling.h"
#include "capacity/devices.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "request/fields.h"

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

int run_generate(const Arguments& arguments) {
  Json given = Json::object();
  for (const auto& [flag, value] : arguments.flags) given[field_name(flag)] = value;
  given.erase("json");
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
    const std::string next = std::exchange(unprinted, {}).append(text);
    print(to_person ? inert_lines(next) : next);
    return true;
  };
  api::continue_text(model, generation.prompt, generation.options,
                     [&](std::string_view text, const Engine&) { return text.empty() || show(text); });
  show("\n");
  return kDone;
}

int run_eval(const Arguments& arguments) {
  const Field& field = *find_field("seq_len");
  const auto seq_len = arguments.whole_number("--seq-len", std::llround(field.minimum), std::llround(field.maximum));
  const PreferredOomVictim before_any_job;
  const auto state = std::make_shared<const Model::State>(open_model(arguments));
  // A damaged model is reported before the text is read.
  state->stored.folder.verify();
  const Model model(state);
  return answer(arguments, api::to_json(model.evaluate(text_from(arguments, 1), seq_len)), listing);
}

std::string model_table(const Json& page) {
  const Json& models = page["models"];
  if (models.empty()) return "There are no models.\n";
  std::vector<Row> rows = {{"MODEL", "NAME", "PARAMETERS", "TOKENIZER", "STEPS", "VALIDATION", "SIZE", "CREATED"}};
  for (const Json& model : models) {
    if (model["damaged"]) {
      rows.push_back({model["model_id"], "(damaged)", "-", "-", "-", "-", byte_size(model["bytes"])});
      continue;
    }
    rows.push_back({model["model_id"], cell(model["name"]), with_commas(model["parameters"]),
                    model["request"]["tokenizer"], cell(model["steps"]), cell(model["validation_loss"]),
                    byte_size(model["bytes"]), model["created_at"]});
  }
  return table(std::move(rows)) + more_pages(page, models.size());
}

int run_list(const Arguments& arguments) { return answer(arguments, api::models(page_from(arguments)), model_table); }
int run_delete(const Arguments& arguments) { return delete_each(arguments, api::delete_model); }

int run_show(const Arguments& arguments) {
  const std::string& name = arguments.operands[0];
  return answer(arguments, is_folder(name) ? api::model_in_folder(name) : api::model(name), listing);
}

int run_import(const Arguments& arguments) {
  const std::string model_id = import_and_tell(arguments, arguments.operands[0], arguments.has("--edited"));
  if (arguments.json()) print_json(api::model(model_id));
  return kDone;
}

int run_export(const Arguments& arguments) {
  const std::string& out = arguments.operands[1];
  export_model(arguments.operands[0], out, api::model_format(arguments.get("--format").value_or("spikefit")));
  return answer(arguments, {{"out", out}}, [&](const Json&) { return "The model folder is " + inert(out) + ".\n"; });
}

}  // namespace

std::vector<Command> model_commands() {
  const GenerateOptions usual;
  const std::vector<Flag> device = {{"--device", "NAME", "cuda or cpu (default: as for train)"}};
  const std::vector<Flag> sampling = {
      {"--prompt", "TEXT", "The text to go on from"},
      {"--max-tokens", "N", fmt::format("How many to write (default: {})", usual.max_tokens)},
      {"--temperature", "X", fmt::format("0 takes the likeliest token (default: {})", usual.temperature)},
      {"--top-k", "N", "Draw from only this many of the likeliest (default: 0, for all)"},
      {"--top-p", "X", "Draw from the fewest that hold this share (default: 1)"},
      {"--seed", "N", "The same seed gives the same text (default: a fresh one)"}};
  const std::vector<Flag> window = {{"--seq-len", "N", "Tokens in each window (default: the model's own)"}};
  return {
      {"generate", "MODEL", "Write text. MODEL is a model id, a job id or a model folder", 1, 1, sampling + device,
       run_generate},
      {"eval", "MODEL FILE...", "Measure a model's loss and firing on a text", 2, kAnyNumber,
       window + device + text_flags(), run_eval},
      {"models list", "", "List finished models", 0, 0, page_flags(), run_list},
      {"models show", "MODEL", "Show a model and the request that made it", 1, 1, {}, run_show},
      {"models import",
       "DIR or FILE.tar",
       "Check a model folder or a download, and add it to the list",
       1,
       1,
       {{"--edited", "", "Take a tar file that does not match its manifest, as a folder always is"}},
       run_import},
      {"models export",
       "MODEL DIR",
       "Copy a model, or a job's last checkpoint, into a folder",
       2,
       2,
       {{"--format", "NAME", "spikefit, or transformers for Hugging Face's library (default: spikefit)"}},
       run_export},
      {"models delete", "MODEL_ID...", "Delete models", 1, kAnyNumber, {}, run_delete},
  };
}

}  // namespace spikefit::cli
