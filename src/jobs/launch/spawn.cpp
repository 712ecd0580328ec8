#include "jobs/launch/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/module.h"
#include "jobs/home.h"

namespace spikefit::jobs {
namespace {

std::vector<std::string> worker_environment(const Admission& admission) {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t at = text.find('='); at != text.npos) variables.emplace(text.substr(0, at), text.substr(at + 1));
  }
  variables["SPIKEFIT_HOME"] = home_path();
  variables.erase("SPIKEFIT_TOKEN");
  if (admission.pin) variables["CUDA_VISIBLE_DEVICES"] = *admission.pin;
  // OpenMP's threads spin for milliseconds by default, which starves whoever shares their cores.
  if (!variables.contains("OMP_WAIT_POLICY")) variables.emplace("GOMP_SPINCOUNT", "30000");

  std::vector<std::string> entries;
  entries.reserve(variables.size());
  for (const auto& [name, value] : variables) entries.push_back((name + '=').append(value));
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// A copy above the numbers that the child gets, so that placing one cannot overwrite another.
Descriptor out_of_the_way(const Descriptor& descriptor, const fs::path& program) {
  Descriptor copy(::fcntl(descriptor.get(), F_DUPFD_CLOEXEC, kDeviceLockDescriptor + 1));
  if (!copy) fail_on_file("start", program);
  return copy;
}

// The thread takes no signal, as the caller may be waiting for one on a thread of its own.
void reap_later(pid_t pid) {
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  try {
    std::thread([pid] { ::waitpid(pid, nullptr, 0); }).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): it costs a zombie until this process ends.
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

fs::path worker_program() {
  fs::path program = install_prefix() / "bin" / "spikefit-worker";
  if (::access(program.c_str(), X_OK) != 0) {
    fail_uncoded(ErrorKind::unavailable, "{} is missing, so no job can start. Install spikefit again.",
                 program.string());
  }
  return program;
}

int64_t spawn_worker(const fs::path& program, const std::string& job_id, const Descriptor& job_lock,
                     const Admission& admission) {
  std::vector<std::string> arguments = {program, job_id};
  std::vector<std::string> environment = worker_environment(admission);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(environment);
  const fs::path log = worker_log(job_id);
  const Descriptor job = out_of_the_way(job_lock, program);
  const Descriptor device = admission.device_lock ? out_of_the_way(admission.device_lock, program) : Descriptor();

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  ::posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_adddup2(&files, job.get(), kJobLockDescriptor);
  ::posix_spawn_file_actions_adddup2(&files, device ? device.get() : STDIN_FILENO, kDeviceLockDescriptor);

  // Every signal has its default action, and is held back until the worker has set its own.
  sigset_t all;
  ::sigfillset(&all);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigmask(&attributes, &all);
  ::posix_spawnattr_setsigdefault(&attributes, &all);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, program.c_str(), &files, &attributes, argv.data(), envp.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (error != 0) fail_on_file("start", program, error);
  reap_later(pid);
  return pid;
}

}  // namespace spikefit::jobs
