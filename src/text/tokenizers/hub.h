#pragma once

#include <optional>
#include <string>

#include "base/files.h"

namespace spikefit::text {

// The main branch of one model on the Hugging Face hub, through the cache that its own clients use.
class HubModel {
 public:
  explicit HubModel(std::string name);

  // Fails with the cause if it cannot be had.
  std::string file(const std::string& name);
  // Empty if the model has none. So is one that was never cached, while the hub is out of reach and all else was.
  std::optional<std::string> optional_file(const std::string& name);

 private:
  std::optional<std::string> cached(const std::string& name) const;
  std::optional<std::string> download(const std::string& name);
  void keep(const std::string& name, const std::string& content) const;

  std::string name_;
  fs::path cache_;
  std::string commit_;  // What `main` is, once the cache or the hub has said.
  bool asked_hub_ = false;
  long status_ = 0;  // Of the hub's last answer.
};

}  // namespace spikefit::text
