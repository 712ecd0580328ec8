#include "capacity/selection.h"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "base/message.h"
#include "base/spelling.h"

namespace spikefit {
namespace {

using Names = std::vector<std::string>;

std::optional<size_t> index_in(const std::string& entry) {
  size_t index = 0;
  const auto [end, error] = std::from_chars(entry.data(), entry.data() + entry.size(), index);
  if (entry.empty() || end != entry.data() + entry.size()) return {};
  return error == std::errc() ? index : SIZE_MAX;
}

bool is_uuid(const std::string& entry) {
  const std::string prefix = lower_case(entry.substr(0, 4));
  return prefix == "gpu-" || prefix == "mig-";
}

// The list is empty unless every entry is an index or a UUID. All else, such as `all`, `void` or a CDI name, is for a
// container runtime, which has applied it by now.
Names listed_devices(std::string setting) {
  std::ranges::replace(setting, ',', ' ');
  std::istringstream stream(setting);
  Names entries;
  for (std::string entry; stream >> entry;) {
    if (!index_in(entry) && !is_uuid(entry)) return {};
    if (std::ranges::count(entries, entry) == 0) entries.push_back(entry);
  }
  return entries;
}

// Gives an empty UUID where there is no such card.
std::string card_named(const std::string& entry, const Names& entries, Names cards) {
  if (is_uuid(entry)) {
    std::erase_if(cards, [&](const std::string& uuid) { return !abbreviates(entry, uuid); });
    if (cards.size() == 1) return cards[0];
    // NVML's list has no MIG slices.
    return entry.starts_with("MIG-") ? entry : "";
  }
  size_t index = *index_in(entry);
  if (cards.size() == entries.size()) {
    // A container runtime has renumbered the listed cards from 0, in their order on the host.
    index = std::ranges::count_if(entries, [&](const auto& other) { return index_in(other).value_or(index) < index; });
    for (const std::string& other : entries) {
      if (is_uuid(other)) std::erase_if(cards, [&](const std::string& uuid) { return abbreviates(other, uuid); });
    }
  }
  return index < cards.size() ? cards[index] : "";
}

// The driver's list spells every UUID with "GPU-", even a MIG slice's.
Selection selected(const std::string& uuid, const Names& cuda_uuids) {
  const std::string digits = lower_case(uuid.substr(std::min<size_t>(3, uuid.size())));
  const auto found = std::ranges::find(cuda_uuids, "gpu" + digits, [](const auto& each) { return lower_case(each); });
  if (found == cuda_uuids.end()) return {.uuid = uuid};
  return {.uuid = uuid, .ordinal = static_cast<int>(found - cuda_uuids.begin())};
}

Names entries_in_force(const Visibility& visibility) {
  return visibility.cuda_visible_devices ? Names() : listed_devices(visibility.nvidia_visible_devices.value_or(""));
}

}  // namespace

bool abbreviates(const std::string& entry, const std::string& uuid) {
  return lower_case(uuid).starts_with(lower_case(entry));
}

std::vector<Selection> visible_cards(const Visibility& visibility) {
  const Names entries = entries_in_force(visibility);
  std::vector<Selection> cards;
  if (entries.empty()) {
    for (const std::string& uuid : visibility.cuda_uuids) {
      cards.push_back({.uuid = uuid, .ordinal = static_cast<int>(cards.size())});
    }
  }
  for (int64_t rank = 0; rank < std::ssize(entries); ++rank) {
    Selection card = select_card(visibility, rank);
    if (!card.uuid.empty() && std::ranges::count(cards, card.uuid, &Selection::uuid) == 0) {
      cards.push_back(std::move(card));
    }
  }
  return cards;
}

Selection select_card(const Visibility& visibility, int64_t rank) {
  const auto& [cuda_setting, nvidia_setting, cuda_uuids, nvml_uuids] = visibility;
  const auto of_rank = [&](const Names& list) { return list[static_cast<size_t>(rank) % list.size()]; };
  if (cuda_uuids.empty()) {
    if (!cuda_setting) return {.reason = message("no_gpu_shown", "No GPU was found: the CUDA driver shows no device.")};
    return {.reason = message("no_gpu_visible", "No GPU is visible under CUDA_VISIBLE_DEVICES={setting:.100?}.",
                              *cuda_setting)};
  }
  const Names entries = entries_in_force(visibility);
  if (entries.empty()) return selected(of_rank(cuda_uuids), cuda_uuids);

  // A container without the `utility` capability has no NVML, and holds only the listed cards.
  const std::string uuid = card_named(of_rank(entries), entries, nvml_uuids.empty() ? cuda_uuids : nvml_uuids);
  if (!uuid.empty()) return selected(uuid, cuda_uuids);
  return {.reason = message("unknown_gpu_named", "NVIDIA_VISIBLE_DEVICES names {entry:.100?}, which is no GPU here.",
                            of_rank(entries))};
}

}  // namespace spikefit
