#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/terminal.h"

namespace spikefit::cli {
namespace {

void declare(CLI::App& app, const Flag& flag, Arguments& arguments) {
  const auto store = [&arguments, name = flag.name](const std::string& value) { arguments.flags[name] = value; };
  CLI::Option* option = nullptr;
  if (flag.value.empty()) {
    option = app.add_flag_callback(flag.name, [store] { store(""); }, flag.help);
  } else {
    const auto take = [store](const CLI::results_t& values) {
      store(values.back());
      return true;
    };
    option = app.add_option(flag.name, take, flag.help)->type_name(flag.value)->take_last();
  }
  option->group(flag.group);
}

[[noreturn]] void refuse_flag(const Command& command, const std::string& word) {
  std::vector<std::string_view> known = {"--help"};
  for (const Flag& flag : command.flags) known.push_back(flag.name);
  const std::string name = word.substr(0, word.find('='));
  fail(ErrorKind::invalid_request, "`{}` has no flag {:.60}; the nearest is {}.", command.name, name,
       nearest_name(name, known));
}

}  // namespace

std::optional<Arguments> parse(const Command& command, std::span<const std::string> words, const std::string& footer) {
  const std::string usage = "spikefit " + command.name + (command.operands.empty() ? "" : " ") + command.operands;
  Arguments arguments;
  CLI::App app(command.help);
  app.usage("Usage: " + usage + " [OPTIONS]");
  app.set_help_flag("-h,--help", "Print this")->group("Options");
  // Operands are taken as extras, since CLI11 would read a file named "[a,b]" as a list.
  app.allow_extras();
  for (const Flag& flag : command.flags) declare(app, flag, arguments);
  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    print(app.help() + footer);
    return {};
  } catch (const CLI::ParseError& error) {
    fail(ErrorKind::invalid_request, "{}.", error.what());
  }

  bool past_dashes = false;
  for (const std::string& word : app.remaining()) {
    if (!past_dashes && word == "--") {
      past_dashes = true;
    } else if (!past_dashes && word.size() > 1 && word[0] == '-') {
      refuse_flag(command, word);
    } else {
      arguments.operands.push_back(word);
    }
  }
  if (arguments.operands.size() < command.min_operands) fail(ErrorKind::invalid_request, "Use it as: {}.", usage);
  if (arguments.operands.size() > command.max_operands) {
    fail(ErrorKind::invalid_request, "{:.60} was not expected; use it as: {}.",
         arguments.operands[command.max_operands], usage);
  }
  return arguments;
}

}  // namespace spikefit::cli
