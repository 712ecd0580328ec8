#include "jobs/launch/spawn.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/module.h"
#include "jobs/home.h"

namespace spikefit::jobs {

fs::path installed_program(const char* name) {
  fs::path program = install_prefix() / "bin" / name;
  if (::access(program.c_str(), X_OK) != 0) {
    fail(ErrorKind::unavailable, "program_missing", "{path} is missing. Install spikefit again.", program.string());
  }
  return program;
}

Invocation::Environment engine_environment(const std::optional<std::string>& pin) {
  Invocation::Environment changes = {{"SPIKEFIT_HOME", home_path().string()}, {"SPIKEFIT_TOKEN", std::nullopt}};
  if (pin) changes["CUDA_VISIBLE_DEVICES"] = pin;
  // OpenMP's threads spin for milliseconds by default, which starves whoever shares their cores.
  if (std::getenv("OMP_WAIT_POLICY") == nullptr && std::getenv("GOMP_SPINCOUNT") == nullptr) {
    changes["GOMP_SPINCOUNT"] = "30000";
  }
  return changes;
}

int64_t spawn_worker(const fs::path& program, const std::string& job_id, const Descriptor& job_lock,
                     const Admission& admission) {
  const fs::path log_path = worker_log(job_id);
  const Descriptor log(::open(log_path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!log) fail_on_file("write", log_path);
  static_assert(kJobLockDescriptor == 3 && kDeviceLockDescriptor == 4);
  const pid_t pid = spawn(
      {.arguments = {program, job_id},
       .descriptors = {Invocation::kNullDevice, log.get(), log.get(), job_lock.get(), admission.device_lock.get()},
       .environment = engine_environment(admission.memory.pin),
       .detached = true});
  reap_later(pid);
  return pid;
}

}  // namespace spikefit::jobs
