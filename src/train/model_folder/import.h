#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace spikefit {

// Whether an import reads a file of this name. It leaves all others where they are.
bool is_imported_file(std::string_view name);

// A model folder that somebody else wrote.
struct ForeignFolder {
  fs::path path;
  fs::path label;  // What messages call it.
  bool may_be_edited = false;
};

// Checks the folder, and writes it into the empty folder `into` with a manifest of its own. Returns the names of the
// files that the old manifest does not vouch for. Memory does not grow with the weights. A fault fails as `damaged`.
std::vector<std::string> copy_checked(const ForeignFolder& from, const fs::path& into);

// Fails as `disk_full` unless the disk of `folder` has this many bytes free.
void require_room(const fs::path& folder, int64_t bytes);

}  // namespace spikefit
