#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "api/inference.h"
#include "base/json.h"

// Runs a model in a child process, for the server. The server then never holds a CUDA context or a plan's memory, and
// can end the work at any moment. To add a call, write its Task and list it in child.cpp.
namespace spikefit::api {

// The hidden command of `spikefit` that the child runs.
inline constexpr std::string_view kChildCommand = "__model";

// What the child does with the model. It is admitted when it first needs an engine.
using Task = Json (*)(const Model::State& model, const Json& options);

struct ChildCall {
  std::string task;   // Its name in the list.
  std::string model;  // A model's id, or a job's.
  Device device = Device::cpu;
};

// Gives the task's answer, or throws its error. `is_wanted` is asked many times a second. Once it says no, the child is
// killed and this fails as `unavailable`.
Json run_in_child(const ChildCall& call, const Json& options, const std::function<bool()>& is_wanted);

// The child's side. It reads one call from its standard input, a socket, and answers there.
int answer_parent();

}  // namespace spikefit::api
