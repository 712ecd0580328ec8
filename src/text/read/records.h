#pragma once

#include <optional>
#include <string_view>

#include "text/datasets/stored_text.h"
#include "text/read/formats.h"
#include "text/read/text_stream.h"

// Formats whose records each give one document. fields.h says where in a record the text is.
namespace spikefit::text {

// Whether `start`, the first block of a file, begins a JSON object or an array of them.
bool looks_like_json(std::string_view start);
// JSON Lines, an array of objects, or objects that each take several lines.
void read_json_records(const Source& source, const ReadOptions& options, DatasetWriter& writer);

// The character that --delimiter gives, if it is set. Fails if that is not one character.
std::optional<char> parse_delimiter(const ReadOptions& options);
// `usual` is the delimiter that the file's name suggests.
void read_csv(const Source& source, const ReadOptions& options, char usual, DatasetWriter& writer);
// Whether the table's quote marks enclose cells, as a spreadsheet writes them, and are not just text. It reads the
// rest of `rows`, which starts after the header. A table that has both kinds is refused.
bool has_quoted_cells(const Source& source, TextStream& rows, std::string_view header, char delimiter, size_t columns);

// Parquet, or Arrow in its stream or file form.
void read_typed_table(const Source& source, const ReadOptions& options, Format format, DatasetWriter& writer);

}  // namespace spikefit::text
