#pragma once

#include <optional>
#include <string>

#include "jobs/store/database.h"
#include "jobs/store/record.h"

// Makes a lost store again from the home's folders. Only the metrics, which have no other copy, stay lost.
namespace spikefit::jobs {

// Keeps a copy of the record in the job's folder. It waits for no disk, and a failure is ignored.
void save_record_copy(const Record& record);
// Empty if it is missing or cannot be read.
std::optional<Record> read_record_copy(const std::string& job_id);

// Whether the home has a folder of any job or model.
bool has_stored_work();
// Lists those jobs and models in a new store, and protects the datasets that only the old store knew to be added.
void recover(Database& store);

}  // namespace spikefit::jobs
