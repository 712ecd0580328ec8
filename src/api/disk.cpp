#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "api/answers.h"
#include "api/api.h"
#include "api/options.h"
#include "jobs/home.h"
#include "jobs/store/models.h"
#include "jobs/store/storage.h"
#include "jobs/store/store.h"
#include "text/datasets/dataset.h"
#include "text/store.h"

namespace spikefit {
namespace {

// Adds each entry of the folder to the list, and returns their bytes.
int64_t measure(const fs::path& folder, std::vector<DiskUsage::Item>& items) {
  int64_t total = 0;
  for (const fs::path& path : entries_of(folder)) {
    items.push_back({.path = path.lexically_relative(jobs::home_path()), .bytes = tree_bytes(path)});
    total += items.back().bytes;
  }
  return total;
}

// What the user called the job, model or dataset at this path.
std::optional<std::string> name_of(jobs::Database& store, const fs::path& path) {
  const std::string id = path.filename();
  try {
    if (jobs::is_job_id(id)) return jobs::find_job(store, id).job.request.name;
    if (jobs::is_model_id(id)) return jobs::find_model(store, id).name;
    if (path.parent_path() == "datasets") return text::find_dataset(jobs::home_path(), id).name;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what is damaged or left over has no name, but takes room.
  }
  return {};
}

// The home may not exist yet. Some network file systems give no size.
std::optional<int64_t> free_bytes(fs::path path) {
  std::error_code error;
  while (!fs::exists(path, error) && path.has_relative_path()) path = path.parent_path();
  const fs::space_info space = fs::space(path, error);
  if (error || space.capacity == 0) return {};
  return static_cast<int64_t>(space.available);
}

}  // namespace

DiskUsage disk(int64_t limit) {
  api::check_page({.limit = limit});
  const fs::path home = jobs::home_path();
  jobs::Database store;
  DiskUsage usage{
      .home = home, .cleanable_bytes = jobs::clean(store, true).freed_bytes(), .free_bytes = free_bytes(home)};
  std::vector<DiskUsage::Item>& items = usage.largest;
  for (const fs::path& path : entries_of(home)) {
    if (path == jobs::jobs_folder()) {
      usage.job_bytes = measure(path, items);
    } else if (path == jobs::models_folder()) {
      usage.model_bytes = measure(path, items);
    } else if (path == text::datasets_folder(home)) {
      usage.text_bytes = measure(path, items);
    } else {
      items.push_back({.path = path.filename(), .bytes = tree_bytes(path)});
      (path == text::tokenizers_folder(home) ? usage.tokenizer_bytes : usage.other_bytes) += items.back().bytes;
    }
  }
  std::erase_if(items, [](const DiskUsage::Item& item) { return item.bytes == 0; });
  std::ranges::stable_sort(items, std::greater(), &DiskUsage::Item::bytes);
  items.resize(std::min(std::ssize(items), limit));
  for (DiskUsage::Item& item : items) item.name = name_of(store, item.path);
  return usage;
}

Json api::disk(int64_t limit) { return wire::write(spikefit::disk(limit)); }

}  // namespace spikefit
