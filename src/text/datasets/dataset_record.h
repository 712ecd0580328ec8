#pragma once

#include <optional>
#include <string_view>

#include "text/datasets/dataset.h"
#include "text/store.h"

// A Dataset as it is stored in dataset.json.
namespace spikefit::text {

// Whether the dataset's folder has a file of this name.
bool has_file(const fs::path& home, std::string_view id, std::string_view name);

// Empty if there is no such dataset. Fails as `damaged`.
std::optional<Dataset> read_dataset(const fs::path& home, std::string_view id);

// Writes the record, and sets the dataset's `origin`. With any use but `keep`, it leaves the record of a dataset that
// the user added, or may have added, as it is.
void write_dataset(const fs::path& home, Dataset& dataset, Use use);

Record::Values values_of(const Reading& reading);
Reading reading_in(const Record& record);

}  // namespace spikefit::text
