#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/cgroup.h"
#include "base/json.h"
#include "capacity/policy.h"

namespace spikefit::jobs {

// The processes that are admitted together. As it stands, this class is a process alone; a Rank overrides it for one
// of many. Every peer makes the same calls in the same order.
class Peers {
 public:
  virtual ~Peers() = default;

  virtual int rank() const { return 0; }
  virtual int ranks() const { return 1; }
  // The same number on the peers of one host.
  virtual int host() const { return 0; }
  // Every peer's text, in rank order.
  virtual std::vector<std::string> gather(const std::string& own) { return {own}; }
  // Rank 0 calls this to make the others join it in the named call.
  virtual void summon(const char* /*call*/, const CapacityQuery& /*query*/) {}
  // The threads that every peer can have without taking another's cores.
  virtual int threads() const { return usable_threads(); }
  // This peer's device, read afresh.
  virtual Memory memory(const CapacityQuery& query) {
    if (query.card) return read_card_by_uuid(*query.card);
    return read_memory_for_launch(*query.request.device, 0, query.request.gpu);
  }

  // The value of the first peer that gives one.
  std::optional<Json> first_of(const std::optional<Json>& own);

  struct Sharing {
    int64_t sharers = 0;  // The peers that use this one's resource, itself included.
    int64_t turn = 0;     // This peer's place among them.
    int64_t most = 0;     // The sharers of the busiest resource.
  };
  // Each peer names a resource of its host, such as a card.
  Sharing share(const std::string& resource);
};

}  // namespace spikefit::jobs
