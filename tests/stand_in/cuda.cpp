// libcuda.so.1, as far as listing devices goes. It applies CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER as the driver
// does.

#include <algorithm>
#include <sstream>

#include "cards.h"

namespace {

using stand_in::Card;

constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;

std::vector<Card> visible;

std::vector<Card> apply_settings(std::vector<Card> cards) {
  const char* order = std::getenv("CUDA_DEVICE_ORDER");
  if (order == nullptr || std::string(order) != "PCI_BUS_ID") std::ranges::stable_sort(cards, {}, &Card::cuda_place);
  const char* setting = std::getenv("CUDA_VISIBLE_DEVICES");
  if (setting == nullptr) return cards;

  std::vector<Card> chosen;
  std::istringstream entries(setting);
  for (std::string entry; std::getline(entries, entry, ',');) {
    std::vector<Card> matches;
    for (size_t i = 0; i < cards.size(); ++i) {
      const bool by_uuid = entry.size() > 4 && cards[i].uuid.starts_with(entry);
      if (by_uuid || entry == std::to_string(i)) matches.push_back(cards[i]);
    }
    // The list ends at the first entry that does not name one device.
    if (matches.size() != 1) break;
    chosen.push_back(matches[0]);
  }
  return chosen;
}

}  // namespace

extern "C" {

int cuInit(unsigned) {
  const auto [cards, error] = stand_in::enter("cuInit");
  if (error != 0) return error;
  visible = apply_settings(cards);
  return visible.empty() ? kNoDevice : 0;
}

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(visible.size());
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  *device = ordinal;
  return static_cast<size_t>(ordinal) < visible.size() ? 0 : kInvalidDevice;
}

int cuDeviceGetUuid_v2(unsigned char* bytes, int device) {
  std::string digits = visible.at(device).uuid.substr(4);
  std::erase(digits, '-');
  for (size_t i = 0; i < 16; ++i) bytes[i] = std::stoi(digits.substr(2 * i, 2), nullptr, 16);
  return 0;
}
}
