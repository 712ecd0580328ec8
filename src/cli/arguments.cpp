#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/error.h"
#include "base/spelling.h"
#include "cli/terminal.h"

namespace spikefit::cli {
namespace {

void declare(CLI::App& app, const Flag& flag, Arguments& arguments) {
  const auto store = [&arguments, name = flag.name] { arguments.flags[name] = ""; };
  CLI::Option* option = flag.value.empty() ? app.add_flag_callback(flag.name, store, flag.help)
                                           : app.add_option(flag.name)->description(flag.help)->type_name(flag.value);
  option->group(flag.group);
}

// Stores each flag's value as it was typed, and returns the other words. CLI11 would rewrite "{}" and "[[aabb]]", and
// would take the word after "--name=" for its value.
std::vector<std::string> take_values(const Command& command, std::span<const std::string> words, Arguments& arguments) {
  std::vector<std::string> others;
  auto word = words.begin();
  for (; word != words.end() && *word != "--"; ++word) {
    const size_t equals = word->find('=');
    const auto flag = std::ranges::find(command.flags, word->substr(0, equals), &Flag::name);
    if (flag == command.flags.end() || flag->value.empty()) {
      others.push_back(*word);
    } else if (equals != std::string::npos) {
      arguments.values.emplace(flag->name, arguments.flags[flag->name] = word->substr(equals + 1));
    } else if (++word != words.end()) {
      arguments.values.emplace(flag->name, arguments.flags[flag->name] = *word);
    } else {
      fail(ErrorKind::invalid_request, "flag_needs_value", "{flag} needs a value: {flag} {value}.", flag->name,
           flag->value);
    }
  }
  others.insert(others.end(), word, words.end());
  return others;
}

[[noreturn]] void refuse_flag(const Command& command, const std::string& word) {
  std::vector<std::string_view> known = {"--help"};
  for (const Flag& flag : command.flags) known.push_back(flag.name);
  const std::string name = word.substr(0, word.find('='));
  const auto nearest = nearest_name(name, known);
  if (!nearest) {
    fail(ErrorKind::invalid_request, "no_such_flag", "`{command}` has no flag {flag:.60}; --help lists its flags.",
         command.name, name);
  }
  fail(ErrorKind::invalid_request, "unknown_flag", "`{command}` has no flag {flag:.60}; the nearest is {nearest}.",
       command.name, name, *nearest);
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
  const std::vector<std::string> others = take_values(command, words, arguments);
  try {
    app.parse(std::vector<std::string>(others.rbegin(), others.rend()));
  } catch (const CLI::CallForHelp&) {
    print(app.help() + footer);
    return {};
  } catch (const CLI::ParseError& error) {
    fail(ErrorKind::invalid_request, "command_line_invalid", "{cause}.", error.what());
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
  if (arguments.operands.size() < command.min_operands)
    fail(ErrorKind::invalid_request, "operand_missing", "Use it as: {usage}.", usage);
  if (arguments.operands.size() > command.max_operands) {
    fail(ErrorKind::invalid_request, "operand_unexpected", "{operand:.60} was not expected; use it as: {usage}.",
         arguments.operands[command.max_operands], usage);
  }
  return arguments;
}

}  // namespace spikefit::cli
