#pragma once

#include <string>

#include "spikefit/capacity.h"

// The capacity report for a person.
namespace spikefit::cli {

// One line: whether it fits, and where.
std::string verdict(const Capacity& report);
// The verdict, the breakdown with bars, who holds the card, and what would fit.
std::string explain(const Capacity& report);
// A line that says so, where the CPU is used only because there is no GPU.
std::string no_gpu_note(const Request& request);

}  // namespace spikefit::cli
