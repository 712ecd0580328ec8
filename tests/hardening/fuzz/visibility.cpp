// CUDA_VISIBLE_DEVICES and NVIDIA_VISIBLE_DEVICES, on hosts with up to three cards.
#include <algorithm>

#include "capacity/selection.h"
#include "targets.h"

namespace spikefit::fuzz {
namespace {

// The cards that CUDA shows, those that NVML shows, the rank, and whether the text is CUDA's variable too.
std::vector<std::string> seeds() {
  return {"33302,0", "22105, GPU-aaab", "1000all", "3330MIG-1234", "33211,0", "1100nvidia.com/gpu=0"};
}

void read(std::string_view input) {
  const std::vector<std::string> cards{"GPU-aaaa1111", "GPU-aaab2222", "GPU-cccc3333"};
  const auto some = [&] { return std::vector(cards.begin(), cards.begin() + static_cast<int>(take_choice(input, 4))); };
  Visibility visibility{.cuda_uuids = some(), .nvml_uuids = some()};
  const auto rank = static_cast<int64_t>(take_choice(input, 8));
  if (take_choice(input, 2) == 1) visibility.cuda_visible_devices = input;
  visibility.nvidia_visible_devices = input;

  const Selection selection = select_card(visibility, rank);
  const std::string& uuid = selection.uuid;
  const std::string reason = selection.reason ? selection.reason->text : "";
  require(uuid.empty() != reason.empty(), "there is a card or a reason");
  require(std::ranges::none_of(reason, [](unsigned char c) { return c < ' '; }), "a reason has no control character");
  if (uuid.empty()) throw Error(ErrorKind::cuda_unavailable, reason);
  require(std::ranges::count(cards, uuid) == 1 || uuid.starts_with("MIG-"), "the card exists");
}

}  // namespace

const Target kVisibility{"visibility", seeds, read};

}  // namespace spikefit::fuzz
