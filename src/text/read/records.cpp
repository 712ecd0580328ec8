#include "text/read/records.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/spelling.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr int64_t kMaxParquetRows = 1'000'000'000;

std::string_view wanted_name(const ReadOptions& options) {
  return options.text_field.empty() ? std::string_view("text") : options.text_field;
}

std::string list_of(const std::vector<Column>& fields) {
  constexpr size_t kMostListed = 30;
  std::string list;
  for (size_t i = 0; i < std::min(fields.size(), kMostListed); ++i) {
    list += fmt::format("{}'{}'", i > 0 ? ", " : "", printable(fields[i].name, 60));
  }
  return fields.empty() ? "none" : fields.size() > kMostListed ? list + " and more" : list;
}

}  // namespace

bool is_wanted_field(std::string_view name, const ReadOptions& options) {
  return lower_case(trimmed(name)) == lower_case(trimmed(wanted_name(options)));
}

size_t choose_field(const std::vector<Column>& fields, const ReadOptions& options, const Source& source,
                    std::string_view place) {
  size_t found = 0;
  const auto count = [&](auto&& matches) {
    size_t total = 0;
    for (size_t i = 0; i < fields.size(); ++i) {
      if (!matches(fields[i])) continue;
      found = i;
      ++total;
    }
    return total;
  };
  size_t named = count([&](const Column& field) { return field.name == wanted_name(options); });
  if (named == 0) named = count([&](const Column& field) { return is_wanted_field(field.name, options); });
  if (named == 0 && options.text_field.empty() && count([](const Column& field) { return field.is_text; }) == 1) {
    return found;
  }
  if (named == 1 && fields[found].is_text) return found;
  const std::string_view problem = named == 0   ? "no field"
                                   : named == 1 ? "no string in the field"
                                                : "more than one field";
  source.refuse(fmt::format("has {} '{}'{}. Its fields are: {}. Name the one that holds the text with --text-field.",
                            problem, printable(wanted_name(options)), place, list_of(fields)));
}

void read_parquet(const Source& source, const ReadOptions& options, DatasetWriter& writer) {
  int64_t row = 0;
  module_table<TablesModule>().read_parquet(
      source, [&](const std::vector<Column>& columns) { return choose_field(columns, options, source); },
      [&](std::string_view value) {
        // A few bytes can stand for billions of nulls.
        if (++row > kMaxParquetRows) {
          fail_uncoded(ErrorKind::too_large, "{} is over the limit of {} rows.", source.label,
                       with_commas(kMaxParquetRows));
        }
        if (valid_prefix(value) < value.size()) source.refuse(fmt::format("is not valid UTF-8 at row {}.", row));
        writer.add_document(value);
      });
}

}  // namespace spikefit::text
