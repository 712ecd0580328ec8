#pragma once

#include <string>
#include <string_view>

#include "text/read/source.h"

namespace spikefit::text {

enum class Format { plain, json, csv, tsv, parquet, arrow, compressed, archive, unnamed };

// By the first bytes, else by the name's ending; `unnamed` is text whose name does not tell. Fails for what is known
// not to be text, such as a PDF.
Format format_of(const Source& source);

// The name of what a compressed file holds: "a.jsonl" for "a.jsonl.gz".
std::string name_inside(const std::string& name);

// Whether the name is that of JSON, a table, Parquet or Arrow, compressed or not.
bool holds_records(const std::string& name);
// Whether the name says that each line is a record.
bool is_named_json_lines(const std::string& name);

// Whether a zip with this entry is a word processor's file, a spreadsheet or an e-book.
bool marks_office_file(std::string_view entry);

[[noreturn]] void refuse_binary(const Source& source, const Message& what);

}  // namespace spikefit::text
