#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

// Text for a person.
namespace spikefit::cli {

// Users' text with its control and direction characters made visible, so that it cannot drive a terminal or reorder
// a line.
std::string inert(std::string_view text);
// The same for prose, whose line breaks, tabs and direction marks stay.
std::string inert_lines(std::string_view text);

// These flush, and fail as `io` or `disk_full`.
void print(std::string_view text, std::FILE* stream = stdout);
void print_json(const Json& value);
// "spikefit: <sentence>" on stderr.
void warn(std::string_view sentence);

bool is_terminal(std::FILE* stream);
int terminal_columns(std::FILE* stream);

using Row = std::vector<std::string>;
// In columns, with every cell made inert.
std::string table(std::vector<Row> rows, std::string_view indent = "");
// A row for each value of a JSON object; nested objects are indented under their key.
std::string listing(const Json& object);
// A JSON value as one cell: "-" for null, and a string without its quotes.
std::string cell(const Json& value);

// `width` characters, of which `share` are filled.
std::string bar(double share, int width);
// "5,923 MiB"; small sizes get a decimal.
std::string mebibytes(double mb);
std::string byte_size(int64_t bytes);
// "42 s", "3 min 05 s", "2 h 10 min".
std::string duration(double seconds);

}  // namespace spikefit::cli
