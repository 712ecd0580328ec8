#pragma once

#include <optional>
#include <string>

#include "spikefit/error.h"

// A worker starts in its launcher's systemd unit, and systemd ends a unit's processes together. A login session may be
// ended at logout, and what a stopped service leaves behind is killed without warning at shutdown.
namespace spikefit::jobs {

// Asks the user's systemd to give this process a unit of its own, where that lasts longer and lifts no limit. systemd
// stops such a unit with SIGTERM, which saves a checkpoint. If the move fails, the process stays where it is.
void move_to_own_scope(const std::string& job_id);

// A note for the user, if a job that this process launches would be stopped at logout all the same.
std::optional<Message> logout_warning();

}  // namespace spikefit::jobs
