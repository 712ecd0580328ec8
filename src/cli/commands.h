#pragma once

#include <vector>

#include "base/json.h"
#include "cli/arguments.h"
#include "spikefit/spikefit.h"

namespace spikefit::cli {

inline constexpr int kDone = 0;
inline constexpr int kFailed = 1;
inline constexpr int kInvalid = 2;
inline constexpr int kDoesNotFit = 3;

int exit_code(ErrorKind kind);

// Each file of commands gives its own. All but `serve` also get --json.
std::vector<Command> training_commands();
std::vector<Command> job_commands();
std::vector<Command> queue_commands();
std::vector<Command> inference_commands();
std::vector<Command> model_commands();
std::vector<Command> text_commands();
std::vector<Command> host_commands();
std::vector<Command> completion_commands();

// Prints what may complete the last of these words, one a line with a description. With nothing, it gives kFailed.
int complete(const std::vector<Command>& commands, std::span<const std::string> words);

// Prints the value as JSON, or else in these words.
int answer(const Arguments& arguments, const Json& value, const std::function<std::string(const Json&)>& in_words);
// Deletes each operand.
int delete_each(const Arguments& arguments, Json (*remove)(const std::string&));

}  // namespace spikefit::cli
