#pragma once

#include <string>
#include <string_view>

#include "text/read/source.h"

namespace spikefit::text {

enum class Format { plain, json, csv, tsv, parquet, compressed, archive, unnamed };

// By the first bytes, else by the name's ending; `unnamed` is text whose name has none. Fails for what is known not to
// be text, such as a PDF.
Format format_of(const Source& source);

// The name of what a compressed file holds: "a.jsonl" for "a.jsonl.gz".
std::string name_inside(const std::string& name);

// Whether this path inside a folder or archive is hidden, or is a file manager's own.
bool is_clutter(const fs::path& path);

// Whether a zip with this entry is a word processor's file, a spreadsheet or an e-book.
bool marks_office_file(std::string_view entry);

[[noreturn]] void refuse_binary(const Source& source, std::string_view what);

}  // namespace spikefit::text
