#include "jobs/queue/line.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <tuple>

#include "base/files.h"
#include "base/message.h"
#include "base/process.h"
#include "capacity/devices.h"

namespace spikefit::jobs {
namespace {

using namespace std::chrono_literals;

constexpr const char* kFolder = "/dev/shm";
constexpr std::string_view kPrefix = "spikefit-line.";
constexpr int64_t kLapse = 5 * kTicketsPerSecond;

// Processes under different memory limits wait for different memory, so each limit has a line of its own.
const std::string& cpu_line() {
  static const std::string name =
      fmt::format("cpu-{}", std::llround(read_memory(Device::cpu).amounts.value_or(Memory::Amounts()).total_mb));
  return name;
}

// "spikefit-line.TICKET.HOLDER.DEVICE". The UUID of a MIG slice may have slashes, which become plus signs.
fs::path file_of(const Place& place) {
  std::string line = place.device == "cpu" ? cpu_line() : place.device;
  std::ranges::replace(line, '/', '+');
  return fs::path(kFolder) / fmt::format("{}{}.{}.{}", kPrefix, place.ticket, place.holder, line);
}

std::optional<Place> place_named(std::string_view name) {
  if (!name.starts_with(kPrefix)) return {};
  name.remove_prefix(kPrefix.size());
  Place place;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), place.ticket);
  name.remove_prefix(static_cast<size_t>(end - name.data()));
  const size_t dot = name.find('.', 1);
  if (error != std::errc() || !name.starts_with('.') || dot == name.npos) return {};
  place.holder = name.substr(1, dot - 1);
  place.device = name.substr(dot + 1);
  std::ranges::replace(place.device, '+', '/');
  if (place.device == cpu_line()) place.device = "cpu";
  return place;
}

}  // namespace

int64_t ticket_now() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

std::vector<TakenPlace> read_places() {
  std::vector<TakenPlace> places;
  std::error_code error;
  for (fs::directory_iterator file(kFolder, error), end; !error && file != end; file.increment(error)) {
    const std::optional<Place> place = place_named(file->path().filename().native());
    if (!place) continue;
    // A file that has just gone still counts, since its holder's next place may be too new for this listing.
    struct stat status{.st_uid = ::geteuid()};
    if (::lstat(file->path().c_str(), &status) == 0) {
      const double touched =
          static_cast<double>(status.st_mtim.tv_sec) * kTicketsPerSecond + static_cast<double>(status.st_mtim.tv_nsec);
      if (std::abs(static_cast<double>(ticket_now()) - touched) > kLapse) {
        ::unlink(file->path().c_str());  // Only its own account can.
        continue;
      }
    }
    if (!place->device.starts_with("cpu-")) places.push_back({*place, status.st_uid});
  }
  std::ranges::sort(places, {}, [](const Place& place) { return std::tie(place.ticket, place.holder); });
  return places;
}

std::optional<Message> waiter_ahead(const std::vector<TakenPlace>& places, const Place& own) {
  for (const TakenPlace& other : places) {
    if (other.device != own.device || other.holder == own.holder) continue;
    if (std::tie(other.ticket, other.holder) > std::tie(own.ticket, own.holder)) break;
    return message("waiting_for_earlier_request", "Waiting for an earlier request of {user} to start on {device}.",
                   account_name(other.account), own.device);
  }
  return {};
}

// Neither call opens the file or follows a link, because any account can write to the folder.
void take_place(const Place& place) {
  const fs::path file = file_of(place);
  if (::utimensat(AT_FDCWD, file.c_str(), nullptr, AT_SYMLINK_NOFOLLOW) != 0) ::mknod(file.c_str(), S_IFREG | 0600, 0);
}

void leave_place(const Place& place) { ::unlink(file_of(place).c_str()); }

HeldPlaces::HeldPlaces()
    : renewal_(1s, [this] {
        const std::lock_guard lock(mutex_);
        std::ranges::for_each(places_, take_place);
      }) {}

HeldPlaces::~HeldPlaces() { hold({}); }

void HeldPlaces::hold(std::vector<Place> places) {
  const std::lock_guard lock(mutex_);
  if (places == places_) return;
  std::ranges::for_each(places, take_place);
  for (const Place& old : places_) {
    if (std::ranges::count(places, old) == 0) leave_place(old);
  }
  places_ = std::move(places);
}

void HeldPlaces::let_lapse() {
  const std::lock_guard lock(mutex_);
  places_.clear();
}

}  // namespace spikefit::jobs
