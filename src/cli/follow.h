#pragma once

#include <cstdio>

#include "cli/arguments.h"
#include "spikefit/job.h"

namespace spikefit::cli {

// From now on, Ctrl-C and SIGTERM cancel the job that follow() shows, and do not end this process.
void cancel_on_signals();

// Shows the job's progress until it ends, then its result, and gives the exit code.
int follow(const Arguments& arguments, const std::string& job_id);

// Where progress goes: stdout, unless that is kept for JSON or for the job's id.
std::FILE* progress_stream(const Arguments& arguments);

}  // namespace spikefit::cli
