// The `models` commands.
#include <nlohmann/json.hpp>

#include "api/local.h"
#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/report.h"
#include "cli/terminal.h"

namespace spikefit::cli {
namespace {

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

int run_list_models(const Arguments& arguments) {
  return answer(arguments, api::models(page_from(arguments)), model_table);
}
int run_delete_model(const Arguments& arguments) { return delete_each(arguments, api::delete_model); }

int run_show_model(const Arguments& arguments) {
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
  return {
      {"models list", "", "List finished models", 0, 0, page_flags(), run_list_models},
      {"models show", "MODEL", "Show a model and the request that made it", 1, 1, {}, run_show_model},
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
      {"models delete", "MODEL_ID...", "Delete models", 1, kAnyNumber, {}, run_delete_model},
  };
}

}  // namespace spikefit::cli
