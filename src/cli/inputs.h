#pragma once

#include "api/api.h"
#include "cli/arguments.h"
#include "spikefit/spikefit.h"

// The groups of flags that several commands share, and how each is read.
namespace spikefit::cli {

std::vector<Flag> operator+(std::vector<Flag> first, const std::vector<Flag>& second);

// One flag for each field, --config and --preset. Flags win over the file, and the file over the preset.
std::vector<Flag> request_flags();
Request request_from(const Arguments& arguments);

// Wherever a model is named, a folder of that name comes before an id.
bool is_folder(const std::string& name);
// Imports a model, says so, and returns its id.
std::string import_and_tell(const Arguments& arguments, const std::string& path, bool edited);

std::vector<Flag> text_flags();
// The operands from this one on are the files.
Text text_from(const Arguments& arguments, size_t first_operand = 0);

Flag validation_flag();
// The files, --validation and --out. The text flags apply to both sets of files, and notes are printed.
TrainOptions train_options_from(const Arguments& arguments, Gate gate);

std::vector<Flag> page_flags();
api::Page page_from(const Arguments& arguments);
// A line that says how to see the rest of a paged list, if there is any.
std::string more_pages(const Json& page, size_t shown);

// "d_model" for "--d-model".
std::string field_name(const std::string& flag);

}  // namespace spikefit::cli
