// Shell completion. Each shell's script only asks `spikefit __complete`, which answers from the table of commands.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "api/api.h"
#include "api/queue/queue_json.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/terminal.h"
#include "request/request.h"

namespace spikefit::cli {
namespace {

constexpr std::string_view kBash = R"sh(_spikefit() {
  local word
  COMPREPLY=()
  while IFS=$'\t' read -r word _; do COMPREPLY+=("$word"); done < <(
    spikefit __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _spikefit spikefit
)sh";

constexpr std::string_view kFish = R"sh(function __spikefit
    set -l word (commandline -ct)
    set -l before (commandline -opc)
    spikefit __complete $before[2..] "$word" 2>/dev/null; or __fish_complete_path "$word"
end
complete -c spikefit -f -a '(__spikefit)'
)sh";

constexpr std::string_view kZsh = R"sh(#compdef spikefit
_spikefit() {
  local -a found
  found=(${(f)"$(spikefit __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  found=("${(@)found/$'\t'/:}")
  if (( $#found )); then _describe spikefit found; else _files; fi
}
if [[ $funcstack[1] == _spikefit ]]; then _spikefit; else compdef _spikefit spikefit; fi
)sh";

const std::map<std::string, std::string_view> kScripts = {{"bash", kBash}, {"fish", kFish}, {"zsh", kZsh}};

// The words that could come next, each with its description.
using Candidates = std::map<std::string, std::string>;

int run_completion(const Arguments& arguments) {
  const auto script = kScripts.find(arguments.operands[0]);
  if (script == kScripts.end()) {
    fail(ErrorKind::invalid_request, "unknown_shell", "There is completion for bash, fish and zsh, not {shell:.60}.",
         arguments.operands[0]);
  }
  return answer(arguments, {{"script", script->second}}, [&](const Json&) { return std::string(script->second); });
}

Candidates column(const Json& rows, const char* word, const char* description) {
  Candidates found;
  for (const Json& row : rows) found[row[word]] = cell(row[description]);
  return found;
}

Candidates values_of(const std::string& flag) {
  if (flag == "--tokenizer") return column(api::tokenizers()["tokenizers"], "name", "source");
  if (flag == "--dataset") return column(api::datasets()["datasets"], "dataset_id", "name");
  if (flag == "--base-model-id") return column(api::models()["models"], "model_id", "name");
  Candidates found;
  if (flag == "--preset") {
    for (const auto& entry : presets().items()) found[entry.key()];
  } else if (const Field* field = find_field(field_name(flag))) {
    for (const std::string_view choice : field->choices) found[std::string(choice)];
  }
  return found;
}

Candidates operands_of(const Command& command, size_t given) {
  const std::string_view kind = command.operands;
  if (given > 0 && !kind.ends_with("_ID...")) return {};
  if (kind.starts_with("JOB_ID")) return column(api::jobs()["jobs"], "job_id", "state");
  if (kind.starts_with("MODEL") || kind.starts_with("ID ")) return values_of("--base-model-id");
  if (kind.starts_with("ENTRY_ID")) return column(wire::write(list_queue())["entries"], "entry_id", "waiting_for");
  if (kind == "SWEEP") return column(wire::write(list_sweeps()), "name", "entries");
  if (kind.starts_with("DATASET_ID")) return values_of("--dataset");
  if (kind.starts_with("NAME")) return values_of("--tokenizer");
  Candidates found;
  if (kind == "SHELL") {
    for (const auto& entry : kScripts) found[entry.first];
  }
  return found;
}

// `before` is what stands between the command's name and the word being typed.
Candidates arguments_of(const Command& command, std::span<const std::string> before, const std::string& typed) {
  size_t operands = 0;
  for (size_t at = 0; at < before.size(); ++at) {
    const auto flag = std::ranges::find(command.flags, before[at], &Flag::name);
    if (flag == command.flags.end()) {
      operands += before[at].starts_with('-') ? 0 : 1;
    } else if (!flag->value.empty()) {
      // bash makes three words of --flag=value.
      at += at + 1 < before.size() && before[at + 1] == "=" ? 2 : 1;
      if (at == before.size()) return values_of(flag->name);
    }
  }
  if (!typed.starts_with('-') && command.max_operands > 0) return operands_of(command, operands);
  Candidates found = {{"--help", "Print the flags"}};
  for (const Flag& flag : command.flags) {
    found[flag.name] = flag.help;
    if (!typed.starts_with(flag.name + '=')) continue;
    for (const auto& [value, description] : values_of(flag.name)) found[flag.name + '=' + value] = description;
  }
  return found;
}

Candidates candidates(const std::vector<Command>& commands, std::span<const std::string> before,
                      const std::string& typed) {
  Candidates names;
  for (const Command& command : commands) {
    const size_t space = command.name.find(' ');
    const std::string first = command.name.substr(0, space);
    const std::string second = space == std::string::npos ? "" : command.name.substr(space + 1);
    if (before.empty()) {
      names.emplace(first, command.help);
    } else if (before[0] != first) {
      continue;
    } else if (second.empty() || (before.size() > 1 && before[1] == second)) {
      return arguments_of(command, before.subspan(second.empty() ? 1 : 2), typed);
    } else if (before.size() == 1) {
      names.emplace(second, command.help);
    }
  }
  return names;
}

}  // namespace

std::vector<Command> completion_commands() {
  return {{"completion", "SHELL", "Print the completion script for bash, fish or zsh", 1, 1, {}, run_completion}};
}

int complete(const std::vector<Command>& commands, std::span<const std::string> words) {
  if (words.empty()) return kFailed;
  std::string lines;
  for (const auto& [word, description] : candidates(commands, words.first(words.size() - 1), words.back())) {
    if (word.starts_with(words.back())) lines += inert(word) + '\t' + inert(description) + '\n';
  }
  print(lines);
  return lines.empty() ? kFailed : kDone;
}

}  // namespace spikefit::cli
