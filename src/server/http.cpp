#include "server/http.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/spelling.h"

namespace spikefit::server {

std::string Call::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

double preference(std::string_view header, std::string_view name) {
  std::string list = lower_case(header);
  std::erase(list, ' ');
  std::istringstream items(list);
  double best = 0;
  double place = 1;
  for (std::string item; std::getline(items, item, ','); place *= 1 - 1e-6) {
    const std::string given = item.substr(0, item.find(';'));
    if (given != name && !given.starts_with(std::string(name) + "-")) continue;
    double weight = 1;
    if (const size_t q = item.find(";q="); q != std::string::npos) {
      std::from_chars(item.data() + q + 3, item.data() + item.size(), weight);
    }
    best = std::max(best, weight * place);
  }
  return best;
}

}  // namespace spikefit::server
