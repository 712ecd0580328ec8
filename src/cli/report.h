#pragma once

#include <functional>
#include <string>

#include "spikefit/capacity.h"

// The capacity report for a person.
namespace spikefit::cli {

// One line: whether it fits, and where.
std::string verdict(const Capacity& report);
// The verdict, the breakdown with bars, who holds the card, the other cards, and what would fit.
// A trained model is not `resizable`, so it gets other advice.
std::string explain(const Capacity& report, bool resizable = true);
// A Gate::on_wait that prints whom the launch waits for, each time that changes.
std::function<bool(const Message&)> print_waits();
// Where the CPU is used only because there is no GPU, a line that says so.
std::string no_gpu_note(const Request& request);

}  // namespace spikefit::cli
