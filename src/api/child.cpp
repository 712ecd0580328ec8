#include "api/child.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <map>
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/evaluation.h"
#include "base/error.h"
#include "base/process.h"
#include "jobs/launch/spawn.h"

namespace spikefit::api {
namespace {

using namespace std::chrono_literals;

constexpr int kAskEveryMs = 50;

Task task_named(const std::string& name) {
  static const std::map<std::string, Task> tasks = {
      {"generate", generate_task}, {"evaluate", evaluate_task}, {"score", score_task}};
  return tasks.at(name);
}

// If the other side has gone, the next read shows it.
void send_and_end(int socket, std::string_view text) {
  while (!text.empty()) {
    const ssize_t sent = ::send(socket, text.data(), text.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) break;
    if (sent > 0) text.remove_prefix(sent);
  }
  ::shutdown(socket, SHUT_WR);
}

// The result is a discarded value if the other side ended before its JSON was whole.
Json receive(int socket, const std::function<bool()>& is_wanted) {
  std::string text;
  std::array<char, 16384> block{};
  while (true) {
    if (is_wanted && !is_wanted())
      fail(ErrorKind::unavailable, "call_abandoned", "This call ended before its answer was whole.");
    pollfd readable{.fd = socket, .events = POLLIN};
    if (::poll(&readable, 1, kAskEveryMs) <= 0) continue;
    const ssize_t got = ::recv(socket, block.data(), block.size(), 0);
    if (got <= 0) return Json::parse(text, nullptr, false);
    text.append(block.data(), got);
  }
}

// Throws the error that error_json() described.
[[noreturn]] void rethrow(const Json& answer) {
  const ErrorAnswer::Detail error = wire::read<ErrorAnswer>(answer).detail;
  const Message sentence{error.code, error.message, error.arguments};
  if (error.capacity && error.request) throw DoesNotFit(sentence, *error.request, *error.capacity);
  if (error.field_messages && !error.field_messages->empty()) {
    throw InvalidRequest(InvalidRequest::FieldMessages(error.field_messages->begin(), error.field_messages->end()));
  }
  throw Error(wire::read<ErrorKind>(error.kind), sentence);
}

}  // namespace

Json run_in_child(const ChildCall& call, const Json& options, const std::function<bool()>& is_wanted) {
  // The server already knows the selected card, which saves the child from asking the driver.
  const std::optional<std::string> card =
      call.device == Device::cuda ? read_memory_for_launch(call.device).gpu_uuid : std::nullopt;
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  ChildProcess child({.arguments = {jobs::installed_program("spikefit"), std::string(kChildCommand)},
                      .descriptors = {theirs.get(), Invocation::kNullDevice, Invocation::kNullDevice},
                      .environment = jobs::engine_environment(card)});
  theirs = Descriptor();
  send_and_end(ours.get(), dump_json({{"task", call.task},
                                      {"model", call.model},
                                      {"device", wire::write(call.device)},
                                      {"card", wire::write(card)},
                                      {"options", options}}));
  Json answer = receive(ours.get(), is_wanted);
  if (answer.contains("result")) return std::move(answer["result"]);
  if (answer.contains("error")) rethrow(answer["error"]);

  const std::optional<int> status = child.wait(5s);
  if (status && WIFSIGNALED(*status)) {
    fail(ErrorKind::killed, "model_process_killed", "The process that ran the model was ended by signal {signal}.",
         WTERMSIG(*status));
  }
  fail(ErrorKind::internal, "model_process_silent", "The process that ran the model ended without an answer.");
}

int answer_parent() {
  close_descriptors_above(STDERR_FILENO);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Json call = receive(STDIN_FILENO, {});
  // A parent that ended before the prctl() call sends no signal, but its socket has hung up.
  pollfd parent{.fd = STDIN_FILENO};
  if (!call.is_object() || ::poll(&parent, 1, 0) != 0) return EXIT_FAILURE;

  // If memory runs out, a call can be made again more cheaply than a job.
  const PreferredOomVictim victim;
  Json answer;
  try {
    if (call.at("card").is_string()) pin_process(call.at("card"));
    const Model::State model = open_model(call.at("model"), wire::read<Device>(call.at("device")), false);
    answer["result"] = task_named(call.at("task"))(model, call.at("options"));
  } catch (const std::exception& error) {
    answer = {{"error", error_json(error)}};
  }
  send_and_end(STDIN_FILENO, dump_json(answer));
  return EXIT_SUCCESS;
}

}  // namespace spikefit::api
