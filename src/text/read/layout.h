#pragma once

#include <string>
#include <vector>

#include "base/files.h"

// Which files of a folder or archive are text, and which split of a data set each belongs to. Only names decide.
namespace spikefit::text {

// Whether this path is hidden, or is a file manager's own. Such files are passed over without a word.
bool is_clutter(const fs::path& path);

enum class Role {
  text,      // The files are not laid out in splits, or this one lies outside them.
  training,  // These three are splits.
  validation,
  test,
  not_text,  // A card, a licence, metadata, a backup, or a stray file among the splits.
};

// The role of each path, which is relative to the folder or archive.
std::vector<Role> roles_of(const std::vector<std::string>& paths);

}  // namespace spikefit::text
