#include "capacity/library.h"

#include <fmt/format.h>

namespace spikefit {
namespace {

using namespace std::chrono_literals;
using Clock = Helper::Clock;
using enum Helper::Outcome;

constexpr auto kPatience = 4s;
// The callers that queued behind a failure all get it at once, and do not each wait for their own.
constexpr auto kRest = 1s;

}  // namespace

void Library::start() {
  if (!listed_ && !helper_ && listing_.installed && Clock::now() >= retry_at_) helper_.emplace(mode_);
}

const Library::Listing& Library::listing() {
  start();
  if (listed_ || !helper_) return listing_;

  probe::Inventory inventory;
  const auto outcome = helper_->receive(&inventory, sizeof inventory, helper_->started() + kPatience);
  if (outcome != answered) {
    listing_ = {.error = failure(outcome)};
    // A driver that is only slow to start is left to finish, and a later call takes its answer.
    if (outcome == ended) rest();
    return listing_;
  }
  listing_ = {.installed = inventory.installed, .error = inventory.error.get()};
  for (uint32_t i = 0; i < inventory.count; ++i) listing_.uuids.push_back(inventory.uuids.at(i).get());
  listed_ = listing_.error.empty();
  if (!listed_) rest();
  return listing_;
}

void Library::reap() {
  if (listed_ && helper_ && helper_->has_ended()) helper_.reset();
}

probe::Reading Library::read(const std::string& uuid) {
  reap();
  listed_ = listed_ && helper_;
  probe::Reading reading;
  if (listing().error.empty()) {
    probe::Uuid question;
    question.set(uuid);
    helper_->send(&question, sizeof question);
    // The time that starting took counts against the first answers.
    const auto now = Clock::now();
    const auto first_deadline = helper_->started() + kPatience;
    const auto deadline = now < first_deadline ? std::max(first_deadline, now + 400ms) : now + kPatience;
    const auto outcome = helper_->receive(&reading, sizeof reading, deadline);
    if (outcome == answered) return reading;
    listing_.error = failure(outcome);
    rest();
  }
  reading = {};
  reading.uuid.set(uuid);
  reading.error.set(listing_.error);
  return reading;
}

std::string Library::failure(Helper::Outcome outcome) const {
  if (outcome == ended) return fmt::format("{} crashed while it was asked about the GPU.", name_);
  return fmt::format("{} did not answer within {} seconds.", name_, kPatience.count());
}

void Library::rest() {
  helper_.reset();
  listed_ = false;
  retry_at_ = Clock::now() + kRest;
}

}  // namespace spikefit
