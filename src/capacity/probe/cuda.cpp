#include "capacity/probe/libraries.h"

namespace spikefit::probe {
namespace {

// From the driver API's cuda.h, which a build without CUDA does not have.
using RawUuid = std::array<unsigned char, 16>;
constexpr int kStubLibrary = 34;
constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;

std::string uuid_text(const RawUuid& uuid) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "GPU";
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += {kDigits[uuid[i] >> 4], kDigits[uuid[i] & 15]};
  }
  return text;
}

}  // namespace

Inventory list_cuda_devices() {
  Inventory inventory;
  void* cuda = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (cuda == nullptr) return {.fault = Fault(Fault::no_driver)};

  auto* init = symbol<int(unsigned)>(cuda, "cuInit");
  auto* get_count = symbol<int(int*)>(cuda, "cuDeviceGetCount");
  auto* get_device = symbol<int(int*, int)>(cuda, "cuDeviceGet");
  // The second version gives a MIG slice's own UUID, and the first its parent's.
  auto* get_uuid = symbol<int(RawUuid*, int)>(cuda, "cuDeviceGetUuid_v2");
  if (get_uuid == nullptr) get_uuid = symbol<int(RawUuid*, int)>(cuda, "cuDeviceGetUuid");
  if (init == nullptr || get_count == nullptr || get_device == nullptr || get_uuid == nullptr) {
    return {.fault = Fault(Fault::old_driver)};
  }

  int count = 0;
  int status = init(0);
  if (status == kStubLibrary) return {.fault = Fault(Fault::no_driver)};
  // Both are answers to a CUDA_VISIBLE_DEVICES that leaves no device.
  if (status == kNoDevice || status == kInvalidDevice) return inventory;
  if (status == 0) status = get_count(&count);
  for (int ordinal = 0; status == 0 && ordinal < std::min<int>(count, kMaxCards); ++ordinal) {
    int device = 0;
    RawUuid uuid{};
    status = get_device(&device, ordinal);
    if (status == 0) status = get_uuid(&uuid, device);
    inventory.uuids.at(inventory.count++).set(uuid_text(uuid));
  }
  if (status != 0) {
    const char* cause = nullptr;
    if (auto* describe = symbol<int(int, const char**)>(cuda, "cuGetErrorString")) describe(status, &cause);
    return {.fault = Fault(Fault::driver_failed, status, cause != nullptr ? cause : "unknown error")};
  }
  return inventory;
}

}  // namespace spikefit::probe
