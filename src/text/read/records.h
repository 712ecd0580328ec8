#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/datasets/stored_text.h"
#include "text/read/text_stream.h"

// Formats whose records each give one document.
namespace spikefit::text {

// Whether `name` is the field that --text-field asks for, or else `text`, letter case and outer spaces aside.
bool is_wanted_field(std::string_view name, const ReadOptions& options);

// The field that holds the text: the wanted one, else the only string field. Otherwise it fails with a list of the
// fields. `place` is "" or such as " at line 3".
size_t choose_field(const std::vector<Column>& fields, const ReadOptions& options, const Source& source,
                    std::string_view place = "");

// The character that --delimiter gives, if it is set. Fails if that is not one character.
std::optional<char> parse_delimiter(const ReadOptions& options);

// Whether the first line is a JSON object.
bool looks_like_json_lines(std::string_view text);
// JSON Lines, or one JSON array of objects.
void read_json_records(const Source& source, const ReadOptions& options, DatasetWriter& writer);
// `usual` is the delimiter that the file's name suggests.
void read_csv(const Source& source, const ReadOptions& options, char usual, DatasetWriter& writer);
void read_parquet(const Source& source, const ReadOptions& options, DatasetWriter& writer);

}  // namespace spikefit::text
