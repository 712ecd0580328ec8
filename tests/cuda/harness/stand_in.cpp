#include "stand_in.h"

#include "stand_in/cards.h"

namespace spikefit::harness {

StandIn& stand_in() {
  // A program that runs on the stand-in driver finds as much memory free as that driver shows.
  static StandIn state = [] {
    StandIn card;
    const std::vector<::stand_in::Card> shown = ::stand_in::enter("").cards;
    if (!shown.empty()) card.free_bytes = static_cast<int64_t>(shown.front().free_mb) << 20;
    return card;
  }();
  return state;
}

bool call_fails() { return stand_in().calls++ == stand_in().failing_call; }

}  // namespace spikefit::harness
