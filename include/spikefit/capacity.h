#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "spikefit/error.h"
#include "spikefit/request.h"

namespace spikefit {

// Whether a request fits its device now. Sizes are in MiB; docs/capacity.md explains each field.
struct Capacity {
  struct Part {
    std::string name;
    double mb = 0;
  };
  // The largest value of `field` that would fit if it alone changed.
  struct Remedy {
    std::string field;
    int64_t value = 0;
    double required_mb = 0;
  };
  struct Process {
    int64_t pid = 0;
    std::optional<std::string> name;
    std::optional<double> used_mb;
    std::optional<std::string> owner;   // Its account. Only devices() gives this and `job_id`.
    std::optional<std::string> job_id;  // The job that it runs, if it is a worker of any home on this host.
  };
  // Another visible card, and whether the request would fit there.
  struct OtherGpu {
    std::optional<int64_t> gpu_index;
    std::string gpu_uuid;
    std::optional<std::string> gpu_name;
    std::optional<double> available_mb;
    std::optional<bool> fits;  // Empty where a report for that card would be unchecked.
  };

  bool checked = false;
  std::optional<bool> fits;           // Empty when unchecked, which allows a launch.
  std::optional<std::string> reason;  // Why it is unchecked.
  Device device = Device::cpu;
  std::optional<int64_t> gpu_index;
  std::optional<std::string> gpu_name;
  std::optional<std::string> gpu_uuid;
  std::optional<double> available_mb;
  std::optional<double> total_mb;
  std::optional<double> required_mb;
  std::optional<double> planned_mb;
  std::optional<double> reserve_mb;
  std::optional<double> optimizer_mb;
  std::optional<double> activation_mb;
  std::optional<int64_t> parameters;
  std::optional<int64_t> vocab_size;
  int64_t effective_seq_len = 0;
  std::vector<Part> breakdown;
  std::vector<Remedy> remedies;
  std::vector<Process> processes;
  bool hypothetical = false;
  int64_t ranks = 1;                      // The report is for one of this many processes.
  std::optional<double> disk_mb;          // The most that the run's checkpoints and models will take.
  std::optional<Message> reason_message;  // `reason`, with its code.
  std::vector<OtherGpu> other_gpus;
  std::optional<double> estimated_seconds;  // The run's wall time. Empty with nothing to judge by.
  std::vector<Message> notes;               // What the figures alone do not make plain.

  // Known not to fit.
  bool refused() const { return fits == false; }
};

struct CapacityOptions {
  // Give both to plan for an imagined card.
  std::optional<double> gpu_free_mb;
  std::optional<double> gpu_total_mb;
  int64_t ranks = 1;
};

// The memory of this host and of each of its cards, in MiB.
struct Devices {
  struct Host {
    std::optional<double> available_mb;
    std::optional<double> total_mb;
    int64_t threads = 0;
  };
  struct Card {
    std::optional<int64_t> gpu_index;
    std::optional<std::string> gpu_name;
    std::string gpu_uuid;
    std::optional<double> available_mb;
    std::optional<double> total_mb;
    std::optional<Message> reason;  // Why its memory cannot be read.
    std::vector<Capacity::Process> processes;
    bool selected = false;  // A launch on `cuda` with no `gpu` would use this card.
    bool visible = false;   // A request's `gpu` may name it.
  };

  Device default_device = Device::cpu;
  bool gpu_found = false;
  std::optional<Message> reason;  // Why no card is selected.
  Host host;
  std::vector<Card> cards;
};

// Reads the devices afresh.
Devices devices();

// A launch that was refused before a job existed.
class DoesNotFit : public Error {
 public:
  DoesNotFit(const std::string& message, Request request, Capacity capacity)
      : Error(ErrorKind::does_not_fit, message), request_(std::move(request)), capacity_(std::move(capacity)) {}
  DoesNotFit(Message message, Request request, Capacity capacity)
      : Error(ErrorKind::does_not_fit, std::move(message)),
        request_(std::move(request)),
        capacity_(std::move(capacity)) {}

  // As it was given.
  const Request& request() const { return request_; }
  const Capacity& capacity() const { return capacity_; }

 private:
  Request request_;
  Capacity capacity_;
};

}  // namespace spikefit
