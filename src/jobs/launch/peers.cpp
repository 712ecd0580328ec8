#include "jobs/launch/peers.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace spikefit::jobs {

std::optional<Json> Peers::first_of(const std::optional<Json>& own) {
  for (const std::string& text : gather(own ? dump_json(*own) : "")) {
    if (!text.empty()) return parse_json(text, "A rank's answer", ErrorKind::internal);
  }
  return {};
}

Peers::Sharing Peers::share(const std::string& resource) {
  const std::string own = std::to_string(host()) + '/' + resource;
  std::map<std::string, int64_t> users;
  Sharing sharing;
  for (int other = 0; const std::string& used : gather(own)) {
    if (other++ == rank()) sharing.turn = users[own];
    sharing.most = std::max(sharing.most, ++users[used]);
  }
  sharing.sharers = users[own];
  return sharing;
}

}  // namespace spikefit::jobs
