#pragma once

#include <functional>

#include "jobs/store/job_json.h"

// Adds other people's models to the registry. Importing the same model again gives the same id.
// A model that cannot be used fails as `invalid_request`, and leaves nothing behind.
namespace spikefit::jobs {

// A folder, or a tar of one. A tar must match its manifest unless it is `edited`; a folder need not.
ModelSummary import_path(const std::filesystem::path& path, bool edited);

// A tar, which `body` gives to its sink piece by piece.
using TarBody = std::function<void(const std::function<void(std::string_view)>& sink)>;
ModelSummary import_upload(const TarBody& body, bool edited);

}  // namespace spikefit::jobs
