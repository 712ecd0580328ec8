#pragma once

#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

// What the stand-in libcuda and libnvidia-ml show: the file $STAND_IN_CARDS, read afresh at each call. Its lines are
//   UUID TOTAL_MB FREE_MB PLACE_IN_CUDA_ORDER NVML_MEMORY_ERROR NAME...
//   holder PID MB NAME                      a process on the card above
//   fault FUNCTION hang|crash|slow|CODE     what that function does in place of its work
//   fault UUID hang|crash                   what opening that card by its UUID does
// A UUID that starts with MIG- is a slice of the card above.
namespace stand_in {

struct Holder {
  unsigned pid = 0;
  long long mb = 0;
  std::string name;
};

struct Card {
  std::string uuid;
  unsigned long long total_mb = 0;
  unsigned long long free_mb = 0;
  int cuda_place = 0;
  int memory_error = 0;
  std::string name;
  std::vector<Holder> holders;

  bool is_slice() const { return uuid.starts_with("MIG-"); }
};

struct Host {
  std::vector<Card> cards;
  int error = 0;  // What the calling function must return.
};

inline Host enter(const std::string& function, const std::string& uuid = {}) {
  const char* path = std::getenv("STAND_IN_CARDS");
  std::ifstream file(path != nullptr ? path : "");
  Host host;
  for (std::string first; file >> first;) {
    if (first == "fault") {
      std::string where, what;
      file >> where >> what;
      if (where != function && where != uuid) continue;
      while (what == "hang") ::pause();
      if (what == "crash") std::abort();
      if (what == "slow") ::sleep(5);
      host.error = static_cast<int>(std::strtol(what.c_str(), nullptr, 10));
    } else if (first == "holder") {
      Holder& holder = host.cards.back().holders.emplace_back();
      file >> holder.pid >> holder.mb >> holder.name;
    } else {
      Card& card = host.cards.emplace_back(Card{.uuid = first});
      std::getline(file >> card.total_mb >> card.free_mb >> card.cuda_place >> card.memory_error >> std::ws, card.name);
    }
  }
  return host;
}

}  // namespace stand_in
