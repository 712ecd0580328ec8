// Makes calls of the C++ SDK for bench/interfaces.py. Each line of input is a JSON list: a name and its arguments.

#include <iostream>
#include <nlohmann/json.hpp>

#include "request/request.h"
#include "spikefit/spikefit.h"

namespace {

using spikefit::Json;

Json answer(const Json& call) {
  const auto text = [&](size_t number) { return call.at(number).get<std::string>(); };
  const std::string name = text(0);
  if (name == "capacity") return spikefit::capacity(spikefit::request_from_json(call.at(1))).planned_mb;
  if (name == "start") {
    return spikefit::start(spikefit::request_from_json(call.at(1)), {.text = {.paths = {text(2)}}}).job_id;
  }
  if (name == "wait") return spikefit::to_string(spikefit::wait(text(1)).state);
  if (name == "cancel") return spikefit::cancel(text(1)).job_id;
  if (name == "resume") return spikefit::resume(text(1)).job_id;
  if (name == "evaluate") return spikefit::load(text(1)).evaluate({.paths = {text(2)}}).loss;
  if (name == "generate") return spikefit::load(text(1)).generate(text(2), {.max_tokens = call.at(3).get<int64_t>()});
  throw std::invalid_argument("There is no call named " + name);
}

}  // namespace

int main() try {
  for (std::string line; std::getline(std::cin, line);) std::cout << answer(Json::parse(line)) << '\n' << std::flush;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
