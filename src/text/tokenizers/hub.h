#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "text/modules/modules.h"

namespace spikefit::text {

// The tokenizer's files of one model on the Hugging Face hub, all from one commit, through the cache that the hub's own
// clients use. The commit is the cached `main` if its tokenizer.json is cached, and otherwise the hub's.
class HubModel {
 public:
  explicit HubModel(std::string name);

  // Call this first, since it settles the commit. Fails with the cause if the file cannot be had.
  std::string tokenizer_json();
  // Empty only if the hub has said, now or earlier, that this commit has no such file. Fails if that is not known.
  std::optional<std::string> optional_file(const std::string& name);

 private:
  fs::path snapshot_path(const std::string& name) const { return cache_ / "snapshots" / commit_ / name; }
  fs::path absence_path(const std::string& name) const { return cache_ / ".no_exist" / commit_ / name; }
  bool is_cached(const fs::path& path) const;
  HttpModule::Answer ask(const std::string& name, bool head) const;
  std::optional<std::string> download(const std::string& name) const;
  void keep(const fs::path& path, const std::string& content) const;

  std::string name_;
  fs::path cache_;
  std::string commit_;  // Empty if the hub names none. Then the files come from `main`, and are not cached.
  bool commit_is_on_hub_ = false;
};

}  // namespace spikefit::text
