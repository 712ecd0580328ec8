// A sweep as a Slurm job array.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "api/queue/combinations.h"
#include "base/error.h"
#include "base/files.h"
#include "request/fields.h"

namespace spikefit {
namespace {

bool is_plain(unsigned char letter) {
  return letter < 0x80 && (std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.');
}

// As one word for a shell.
std::string shell_word(const std::string& text) {
  const auto is_safe = [](unsigned char letter) { return is_plain(letter) || letter == '=' || letter == '/'; };
  if (std::ranges::all_of(text, is_safe)) return text;
  std::string word = "'";
  for (const char letter : text) word += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return word + '\'';
}

std::string flag_word(const Request& request, const Field& field) {
  const std::string value = api::spelled(request, field.name);
  return value.empty() ? "" : shell_word(field.flag() + '=' + value);
}

std::string existing(const fs::path& path) {
  if (std::error_code error; !fs::exists(path, error)) {
    fail(ErrorKind::invalid_request, "sweep_file_missing", "{path} does not exist.", path.string());
  }
  return fs::absolute(path);
}

std::vector<std::string> text_words(const TrainOptions& options) {
  std::vector<std::string> words;
  words.reserve(options.text.paths.size());
  for (const fs::path& path : options.text.paths) words.push_back(shell_word(existing(path)));
  for (const fs::path& path : options.validation.paths) words.push_back(shell_word("--validation=" + existing(path)));
  const Text& text = options.text;
  if (text.encoding) words.push_back(shell_word("--encoding=" + *text.encoding));
  if (text.text_field) words.push_back(shell_word("--text-field=" + *text.text_field));
  if (text.delimiter) words.push_back(shell_word("--delimiter=" + *text.delimiter));
  return words;
}

}  // namespace

std::string slurm_array(const Sweep& sweep, const TrainOptions& options) {
  const std::vector<Request> requests = api::combinations(sweep, options);
  const std::vector<std::string> varied = api::differing_fields(requests);
  // Slurm reads its own lines without a shell's quoting.
  std::string label = sweep.name;
  std::ranges::replace_if(label, [](unsigned char letter) { return !is_plain(letter); }, '_');
  const bool needs_gpu = std::ranges::any_of(requests, [](const Request& run) { return run.device != Device::cpu; });

  std::string script = fmt::format(
      "#!/usr/bin/env bash\n"
      "# Give sbatch your own --time, --partition and --mem. SPIKEFIT names the program, if it is not on PATH.\n"
      "#SBATCH --job-name={}\n#SBATCH --array=0-{}\n#SBATCH --cpus-per-task=8\n{}#SBATCH --signal=B:TERM@120\n"
      "#SBATCH --no-requeue\nset -euo pipefail\n\ncase $SLURM_ARRAY_TASK_ID in\n",
      label, requests.size() - 1, needs_gpu ? "#SBATCH --gpus=1\n" : "");
  for (size_t index = 0; index < requests.size(); ++index) {
    script += fmt::format("  {}) set --", index);
    for (const std::string& field : varied) script += ' ' + flag_word(requests[index], *find_field(field));
    script += " ;;\n";
  }
  script += "  *) exit 2 ;;\nesac\n\nexec \"${SPIKEFIT:-spikefit}\" train \"$@\"";
  std::vector<std::string> words = text_words(options);
  for (const Field& field : request_fields()) {
    if (std::ranges::count(varied, field.name) == 0) words.push_back(flag_word(requests.front(), field));
  }
  for (const std::string& word : words) {
    if (!word.empty()) script += " \\\n  " + word;
  }
  return script + '\n';
}

}  // namespace spikefit
