#include "base/error.h"
#include "base/spelling.h"
#include "text/read/fields.h"
#include "text/read/records.h"

namespace spikefit::text {
namespace {

// A few bytes can stand for billions of nulls.
constexpr int64_t kMaxRows = 1'000'000'000;

}  // namespace

void read_typed_table(const Source& source, const ReadOptions& options, Format format, DatasetWriter& writer) {
  int64_t row = 0;
  FieldReader fields(source, options, writer, [&] {
    return row == 0 ? message("in_its_schema", "in its schema") : message("at_row", "at row {row}", row);
  });
  int64_t rows = 0;
  RecordTree record;
  const TablesModule::TypedRows reader{
      .choose = [&](const RecordTree& schema) { return fields.needed_columns(schema); },
      .expect =
          [&](int64_t more) {
            if (more <= kMaxRows - rows) {
              rows += more;
              return;
            }
            fail(ErrorKind::too_large, "too_many_rows", "{file} is over the limit of {limit} rows.", source.label,
                 with_commas(kMaxRows));
          },
      .record = record,
      .visit =
          [&] {
            ++row;
            fields.read(record);
          }};
  const TablesModule& tables = module_table<TablesModule>();
  (format == Format::parquet ? tables.read_parquet : tables.read_arrow)(source, reader);
  fields.finish();
}

}  // namespace spikefit::text
