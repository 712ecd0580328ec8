#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "api/api.h"
#include "api/child.h"
#include "base/error.h"
#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/container.h"
#include "cli/report.h"
#include "cli/terminal.h"
#include "jobs/queue/take_up.h"
#include "jobs/store/record.h"
#include "train/ranks/world.h"

namespace spikefit::cli {
namespace {

using Words = std::vector<std::string>;

std::vector<Command> all_commands() {
  std::vector<Command> commands;
  for (const auto group : {training_commands, inference_commands, model_commands, job_commands, queue_commands,
                           text_commands, host_commands, completion_commands}) {
    std::ranges::move(group(), std::back_inserter(commands));
  }
  for (Command& command : commands) {
    if (command.name != "serve") command.flags.push_back({"--json", "", "Print one JSON object on stdout"});
  }
  return commands;
}

std::string overview(const std::vector<Command>& commands, std::string_view prefix) {
  std::vector<Row> rows;
  for (const Command& command : commands) {
    if (command.name.starts_with(prefix)) rows.push_back({command.name + ' ' + command.operands, command.help});
  }
  return "\nCommands:\n" + table(std::move(rows), "  ");
}

// Takes the command's name off the words. A group's name alone, such as `jobs`, means its `list` command.
const Command& take_command(const std::vector<Command>& commands, Words& words) {
  std::string name = words[0] == "tokenizers" ? "tokenizer" : words[0];
  words.erase(words.begin());
  const bool is_group = std::ranges::count(commands, name + " list", &Command::name) > 0;
  if (is_group && !words.empty() && !words[0].starts_with('-')) {
    name += ' ' + words[0];
    words.erase(words.begin());
  } else if (is_group) {
    name += " list";
  }
  const auto found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  std::vector<std::string_view> known;
  known.reserve(commands.size());
  for (const Command& command : commands) {
    known.push_back(std::string_view(command.name).substr(0, is_group ? std::string::npos : command.name.find(' ')));
  }
  const auto nearest = nearest_name(name, known);
  if (!nearest) {
    fail(ErrorKind::invalid_request, "no_such_command", "There is no command `{name:.60}`; --help lists the commands.",
         name);
  }
  fail(ErrorKind::invalid_request, "unknown_command", "There is no command `{name:.60}`; the nearest is `{nearest}`.",
       name, *nearest);
}

int dispatch(Words words) {
  if (words.size() == 1 && words[0] == api::kChildCommand) return api::answer_parent();
  const std::vector<Command> commands = all_commands();
  if (!words.empty() && words[0] == "__complete") return complete(commands, std::span(words).subspan(1));
  if (words.size() > 1 && words[0] == "--json") std::ranges::rotate(words, words.begin() + 1);
  if (words.size() > 1 && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words.empty() || words[0] == "help" || words[0] == "--help" || words[0] == "-h") {
    print("spikefit trains spiking language models, and knows before it starts whether a run fits.\n" +
          overview(commands, "") +
          "\n`spikefit COMMAND --help` gives a command's flags.\n"
          "Exit codes: 0 done, 1 failed, 2 invalid request, 3 does not fit.\n");
    return words.empty() ? kInvalid : kDone;
  }
  if (words[0] == "--version") {
    print("spikefit " SPIKEFIT_VERSION "\n");
    return kDone;
  }
  const Command& command = take_command(commands, words);
  const std::string group = command.name.substr(0, command.name.find(' ') + 1);
  const auto arguments = parse(command, words, command.name.ends_with(" list") ? overview(commands, group) : "");
  if (!arguments) return kDone;
  // After a restart of the host, this is what sets the queue going. A capacity query changes nothing, and a removal
  // comes first so that it does not start what it is to remove.
  const bool removes = command.name == "queue remove" || command.name == "sweep remove";
  if (command.name != "capacity" && !removes) jobs::try_take_up_queue();
  const int code = command.run(*arguments);
  if (removes) jobs::try_take_up_queue();
  return code;
}

int report_error(const std::exception& error, bool as_json) {
  const Job::Failure failure = jobs::failure_of(error);
  warn(failure.message);
  if (const auto* refusal = dynamic_cast<const DoesNotFit*>(&error); refusal != nullptr && !as_json) {
    const bool resizable = dynamic_cast<const api::ModelDoesNotFit*>(refusal) == nullptr;
    print(no_gpu_note(refusal->request()) + explain(refusal->capacity(), resizable), stderr);
  }
  try {
    if (as_json) print_json(api::error_json(error));
  } catch (const Error&) {
    return kFailed;
  }
  return exit_code(failure.kind);
}

// Once a process fails, mpirun drops any of its output that it has not yet passed on. So this gives it a moment.
int leave_with(int code) {
  if (code != kDone && launched_ranks() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(500));
  return code;
}

}  // namespace

int exit_code(ErrorKind kind) {
  using enum ErrorKind;
  if (kind == does_not_fit) return kDoesNotFit;
  return kind == invalid_request || kind == not_found || kind == too_large || kind == conflict ? kInvalid : kFailed;
}

int answer(const Arguments& arguments, const Json& value, const std::function<std::string(const Json&)>& in_words) {
  arguments.json() ? print_json(value) : print(in_words(value));
  return kDone;
}

int delete_each(const Arguments& arguments, Json (*remove)(const std::string&)) {
  for (const std::string& id : arguments.operands) {
    remove(id);
    if (!arguments.json()) print("Deleted " + inert(id) + ".\n");
  }
  if (arguments.json()) print_json({{"deleted", arguments.operands}});
  return kDone;
}

}  // namespace spikefit::cli

int main(int argc, char** argv) {
  // Past a file size limit, a write then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // This is Slurm's usual warning. A command that follows its own job turns it into a checkpoint.
  std::signal(SIGUSR1, SIG_IGN);
  const spikefit::cli::Words words(argv + 1, argv + argc);
  try {
    if (const auto exit_code = spikefit::cli::supervise_container(words)) return *exit_code;
    return spikefit::cli::leave_with(spikefit::cli::dispatch(words));
  } catch (const std::exception& error) {
    return spikefit::cli::leave_with(spikefit::cli::report_error(error, std::ranges::count(words, "--json") > 0));
  }
}
