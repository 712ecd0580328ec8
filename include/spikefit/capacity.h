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

  // Known not to fit.
  bool refused() const { return fits == false; }
};

struct CapacityOptions {
  // Give both to plan for an imagined card.
  std::optional<double> gpu_free_mb;
  std::optional<double> gpu_total_mb;
  int64_t ranks = 1;
};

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
