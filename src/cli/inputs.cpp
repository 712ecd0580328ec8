#include "cli/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/local.h"
#include "api/options.h"
#include "cli/follow.h"
#include "cli/terminal.h"
#include "request/request.h"
#include "request/values.h"

namespace spikefit::cli {
namespace {

Flag flag_for(const Field& field) {
  constexpr std::array kValues = {"N", "X", "NAME", "TEXT"};
  std::string help(field.help);
  if (field.type != FieldType::text) help += ": " + field.valid_values().text;
  const Json fixed = get_field(Request(), field);
  if (field.default_rule || !fixed.is_null()) {
    help += fmt::format(" (default: {})", fixed.is_null() ? field.default_rule->text : cell(fixed));
  }
  return {field.flag(), kValues.at(static_cast<size_t>(field.type)), help, "Request"};
}

Json read_config(const std::string& path) {
  try {
    return read_json(path, ErrorKind::invalid_request);
  } catch (const Error& error) {
    throw InvalidRequest("config", error.message());
  }
}

// A tokenizer's name has none of these endings, and does not start as a path does.
bool is_tokenizer_path(const std::string& value) {
  return value.ends_with(".json") || value.ends_with(".model") || value.ends_with(".txt") || value.starts_with('/') ||
         value.starts_with("./") || value.starts_with("../");
}

// The fields with which a model's config.json repeats its run. What the command line gives takes the place of the
// run's texts, and of the fields that followed from others.
Json fields_of_run(const Json& config, const std::filesystem::path& folder, const Arguments& arguments,
                   const Json& flags) {
  const Request run = request_from_json(config["request"]);
  Json fields = api::defaults_from(run, flags);
  if (run.dataset && arguments.operands.empty()) fields["dataset"] = *run.dataset;
  const bool has_other_text = !arguments.operands.empty() || arguments.has(validation_flag().name) ||
                              flags.contains("dataset") || flags.contains("validation_fraction");
  if (run.validation_dataset && !has_other_text) fields["validation_dataset"] = *run.validation_dataset;
  // A base model brings its own tokenizer. Otherwise the run's is beside the file, and may have no name here yet.
  const bool has_own = run.tokenizer != "byte" && !run.base_model_id && !flags.contains("base_model_id");
  if (std::error_code ignored;
      has_own && !flags.contains("tokenizer") && std::filesystem::exists(folder / "tokenizer.json", ignored)) {
    fields["tokenizer"] = api::name_tokenizer_in(folder, run.tokenizer);
  }
  return fields;
}

}  // namespace

std::string field_name(const std::string& flag) {
  std::string name = flag.substr(2);
  std::ranges::replace(name, '-', '_');
  return name;
}

std::optional<int64_t> Arguments::whole_number(const std::string& flag, int64_t minimum, int64_t maximum) const {
  if (!has(flag)) return {};
  return api::whole_number(field_name(flag), flags.at(flag), minimum, maximum);
}

std::vector<std::string> Arguments::all(const std::string& flag) const {
  std::vector<std::string> given;
  for (auto [at, end] = values.equal_range(flag); at != end; ++at) given.push_back(at->second);
  return given;
}

std::vector<Flag> operator+(std::vector<Flag> first, const std::vector<Flag>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Flag> request_flags() {
  std::vector<Flag> flags = {
      {"--preset", "NAME", "Fill the sizes and the recipe: quick, thorough, small, base or large", "Request"},
      {"--config", "FILE.json",
       "Fields as a JSON object, or a model's config.json. Flags win over it, and it wins over the preset", "Request"}};
  for (const Field& field : request_fields()) flags.push_back(flag_for(field));
  return flags;
}

Request request_from(const Arguments& arguments) {
  Json given = arguments.has("--preset") ? preset(*arguments.get("--preset")) : Json::object();
  Json flags = Json::object();
  for (const Field& field : request_fields()) {
    if (const auto value = arguments.get(field.flag())) flags[field.name] = *value;
  }
  if (const auto base = arguments.get("--base-model-id"); base && is_folder(*base)) {
    flags["base_model_id"] = import_and_tell(arguments, *base, false);
  }
  if (const auto path = arguments.get("--config")) {
    const Json config = read_config(*path);
    const bool is_a_models = config.contains("format_version") && config.contains("request");
    const std::filesystem::path folder = std::filesystem::absolute(*path).parent_path();
    given = overlay(std::move(given), is_a_models ? fields_of_run(config, folder, arguments, flags) : config);
  }
  given = overlay(std::move(given), flags);
  if (given.contains("tokenizer") && given["tokenizer"].is_string() && is_tokenizer_path(given["tokenizer"])) {
    given["tokenizer"] = api::add_tokenizer(given["tokenizer"].get<std::string>(), "")["name"];
  }
  return api::read_request(given);
}

bool is_folder(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::is_directory(name, ignored);
}

std::string import_and_tell(const Arguments& arguments, const std::string& path, bool edited) {
  const ImportedModel model = import_model(path, edited);
  std::string note = fmt::format("Imported {} as {}.\n", inert(path), model.model_id);
  if (!model.changed_files.empty()) {
    note += fmt::format("No manifest vouches for {}. The files are well formed, and the saved losses were dropped.\n",
                        fmt::join(model.changed_files, ", "));
  }
  print(note, progress_stream(arguments));
  return model.model_id;
}

std::vector<Flag> text_flags() {
  return {{"--encoding", "NAME", "The files' encoding, such as Shift_JIS (default: UTF-8, or what a BOM says)", "Text"},
          {"--text-field", "A.B,C", "The fields that hold the text. Dots go into objects and lists", "Text"},
          {"--delimiter", "CHAR", "What separates the columns of a CSV file", "Text"}};
}

Text text_from(const Arguments& arguments, size_t first_operand) {
  return {{arguments.operands.begin() + static_cast<ptrdiff_t>(first_operand), arguments.operands.end()},
          arguments.get("--encoding"),
          arguments.get("--text-field"),
          arguments.get("--delimiter")};
}

Flag validation_flag() {
  return {"--validation", "FILE", "Validate on this file or folder, and train on all of the text. It may repeat",
          "Text"};
}

TrainOptions train_options_from(const Arguments& arguments, Gate gate) {
  TrainOptions options{text_from(arguments), arguments.get("--out"), std::move(gate)};
  options.validation = options.text;
  const std::vector<std::string> held_out = arguments.all(validation_flag().name);
  options.validation.paths.assign(held_out.begin(), held_out.end());
  options.on_note = [stream = progress_stream(arguments)](const Message& note) {
    print(inert(note.text) + '\n', stream);
  };
  return options;
}

std::vector<Flag> page_flags() {
  return {{"--limit", "N", "List this many (default: 50, or 1,000 with --json)"},
          {"--offset", "N", "Skip this many of the newest"}};
}

api::Page page_from(const Arguments& arguments) {
  const int64_t usual = arguments.json() ? api::kMaxPageSize : api::Page().limit;
  return {arguments.whole_number("--limit", 1, api::kMaxPageSize).value_or(usual),
          arguments.whole_number("--offset", 0, 1'000'000'000).value_or(0)};
}

std::string more_pages(const Json& page, size_t shown) {
  const size_t next = page["offset"].get<size_t>() + shown;
  const size_t total = page["total"];
  return next < total ? fmt::format("{} more: add --offset {}.\n", total - next, next) : "";
}

}  // namespace spikefit::cli
