#include "capacity/library.h"

#include <algorithm>
#include <deque>

#include "base/message.h"

namespace spikefit {
namespace {

using namespace std::chrono_literals;
using Clock = Helper::Clock;
using enum Helper::Outcome;

// For this long after a failure, callers get the same failure at once. Otherwise each would wait for its own.
constexpr auto kBackOff = 1s;
constexpr auto kAvoidFor = 30s;

std::optional<Message> explain(const probe::Fault& fault, const std::string& uuid = {}) {
  const std::string cause = fault.cause.get();
  switch (fault.kind) {
    using enum probe::Fault::Kind;
    case none:
      break;
    case no_driver:
      return message("no_gpu_driver", "No GPU was found: this host has no NVIDIA driver (libcuda.so.1).");
    case old_driver:
      return message("gpu_driver_too_old", "The CUDA driver is too old to list its devices.");
    case driver_failed:
      return message("gpu_driver_failed", "The CUDA driver failed with error {status}: {cause}.", fault.status, cause);
    case no_nvml:
      return message("no_nvml", "GPU memory cannot be read: this host has no NVML (libnvidia-ml.so.1).");
    case nvml_cannot_start:
      return message("nvml_cannot_start", "NVML cannot start: {cause}.", cause);
    case cannot_open:
      return message("nvml_cannot_open", "NVML cannot open {uuid}: {cause}.", uuid, cause);
    case cannot_read:
      return message("nvml_cannot_read", "NVML cannot read the memory of {uuid}: {cause}.", uuid, cause);
  }
  return {};
}

}  // namespace

void Library::start() {
  if (listed_ || helper_ || !listing_.installed || Clock::now() < retry_at_) return;
  helper_.emplace(kind_ == Kind::cuda ? "cuda" : "nvml");
}

const Library::Listing& Library::listing() {
  start();
  if (listed_ || !helper_) return listing_;

  probe::Inventory inventory;
  const auto outcome = helper_->receive(&inventory, sizeof inventory, helper_->started() + patience_);
  if (outcome != answered) {
    listing_ = {};
    // A helper that ends this late has given up on the driver by itself.
    record_failure(Clock::now() - helper_->started() >= std::chrono::seconds(probe::kStartSeconds) ? silent : outcome);
    // A driver that is only slow to start is left to finish, and a later call takes its answer.
    if (outcome == ended) back_off();
    return listing_;
  }
  const probe::Fault::Kind fault = inventory.fault.kind;
  listing_ = {.installed = fault != probe::Fault::no_driver && fault != probe::Fault::no_nvml,
              .error = explain(inventory.fault)};
  for (uint32_t i = 0; i < inventory.count; ++i) listing_.uuids.push_back(inventory.uuids.at(i).get());
  listed_ = !listing_.error;
  timed_out_ = false;
  if (!listed_) back_off();
  return listing_;
}

void Library::reap() {
  if (listed_ && helper_ && helper_->has_ended()) helper_.reset();
}

Library::Answer Library::read(const std::string& uuid) {
  reap();
  listed_ = listed_ && helper_;
  probe::Question question;
  question.uuid.set(uuid);
  if (!listing().error) {
    helper_->send(&question, sizeof question);
    // The time that starting took counts against the first answers.
    const auto now = Clock::now();
    const auto first_deadline = helper_->started() + patience_;
    const auto deadline = now < first_deadline ? std::max(first_deadline, now + 400ms) : now + patience_;
    probe::Reading reading;
    const auto outcome = helper_->receive(&reading, sizeof reading, deadline);
    if (outcome == answered) return {reading, explain(reading.fault, reading.uuid.get())};
    record_failure(outcome);
    back_off();
  }
  return {{.uuid = question.uuid}, listing_.error};
}

std::vector<Library::Answer> Library::try_read(const std::vector<std::string>& uuids, bool with_holders,
                                               Clock::time_point deadline) {
  std::vector<Answer> answers(uuids.size());
  std::deque<size_t> unanswered;
  const auto give_up = [&](size_t card) {
    answers[card].error = message("nvml_card_unanswered", "NVML gave no answer about {uuid}.", uuids[card]);
  };
  for (size_t card = 0; card < uuids.size(); ++card) {
    answers[card].reading.uuid.set(uuids[card]);
    Clock::now() < avoided_until_[uuids[card]] ? give_up(card) : unanswered.push_back(card);
  }
  reap();
  listed_ = listed_ && helper_;
  while (!unanswered.empty() && Clock::now() < deadline && !listing().error) {
    // All the questions go at once, because waking the helper takes longer than an answer does.
    for (const size_t card : unanswered) {
      const probe::Question question{answers[card].reading.uuid, with_holders};
      helper_->send(&question, sizeof question);
    }
    for (; helper_ && !unanswered.empty(); unanswered.pop_front()) {
      const size_t card = unanswered.front();
      probe::Reading reading;
      if (helper_->receive(&reading, sizeof reading, std::max(deadline, Clock::now() + 400ms)) == answered) {
        answers[card] = {reading, explain(reading.fault, reading.uuid.get())};
        continue;
      }
      give_up(card);
      avoided_until_[uuids[card]] = Clock::now() + kAvoidFor;
      helper_.reset();
      listed_ = false;
    }
  }
  for (const size_t card : unanswered) {
    give_up(card);
    if (listing_.error) answers[card].error = listing_.error;
  }
  return answers;
}

void Library::record_failure(Helper::Outcome outcome) {
  const auto seconds = patience_.count();
  timed_out_ = outcome == silent;
  if (kind_ == Kind::cuda) {
    listing_.error =
        timed_out_ ? message("gpu_driver_silent", "The CUDA driver did not answer within {seconds} seconds.", seconds)
                   : message("gpu_driver_crashed", "The CUDA driver crashed while it was asked about the GPU.");
  } else {
    listing_.error = timed_out_ ? message("nvml_silent", "NVML did not answer within {seconds} seconds.", seconds)
                                : message("nvml_crashed", "NVML crashed while it was asked about the GPU.");
  }
}

void Library::back_off() {
  helper_.reset();
  listed_ = false;
  retry_at_ = Clock::now() + kBackOff;
}

}  // namespace spikefit
