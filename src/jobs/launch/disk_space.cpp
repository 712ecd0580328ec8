#include "jobs/launch/disk_space.h"

#include <sys/stat.h>

#include <cmath>

#include "base/error.h"
#include "base/spelling.h"
#include "capacity/disk.h"
#include "jobs/home.h"
#include "jobs/store/models.h"

namespace spikefit::jobs {
namespace {

constexpr double kMib = 1 << 20;

struct Disk {
  dev_t device = 0;
  double free_mb = INFINITY;  // Some network file systems give no size.
};

// The disk that has this path, or would have it.
Disk disk_of(fs::path path) {
  struct stat status{};
  while (::stat(path.c_str(), &status) != 0 && path.has_relative_path()) path = path.parent_path();
  std::error_code error;
  const fs::space_info space = fs::space(path, error);
  if (error || space.capacity == 0) return {status.st_dev};
  return {status.st_dev, static_cast<double>(space.available) / kMib};
}

std::string rounded_up(double mb) { return with_commas(std::llround(std::ceil(mb))); }
std::string rounded_down(double mb) { return with_commas(static_cast<int64_t>(mb)); }

}  // namespace

void require_disk_space(const Record& record) {
  const Job& job = record.job;
  const bool is_new = job.job_id.empty();
  if (!is_new && fs::exists(model_folder(model_id_of(job.job_id)))) return;
  const DiskNeed need = disk_need(job.request, record.vocab_size, footprint({job.request, record.vocab_size}));
  double home_mb = need.most_mb - (is_new ? 0 : static_cast<double>(tree_bytes(job_folder(job.job_id))) / kMib);
  const Disk home = disk_of(home_path());
  if (job.out) {
    const Disk out = disk_of(*job.out);
    if (out.device == home.device) {
      home_mb += need.model_mb;
    } else if (need.model_mb > out.free_mb) {
      fail(ErrorKind::disk_full, "out_disk_too_small",
           "The model takes {needed} MiB, and the disk of {path} has {free} MiB free.", rounded_up(need.model_mb),
           *job.out, rounded_down(out.free_mb));
    }
  }
  if (home_mb <= home.free_mb) return;
  fail(ErrorKind::disk_full, "home_disk_too_small",
       "This run's checkpoints and models can take {needed} MiB, and the disk of {path} has {free} MiB free. Make room "
       "(`spikefit clean` may help), or set SPIKEFIT_HOME to a folder on a larger disk.",
       rounded_up(home_mb), home_path().string(), rounded_down(home.free_mb));
}

}  // namespace spikefit::jobs
