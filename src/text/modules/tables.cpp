#include <arrow/buffer.h>
#include <arrow/csv/parser.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/result.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>

#include <array>

#include "base/error.h"
#include "text/modules/modules.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

// Pages are commonly 1 MiB, and hundreds where each row is a book.
constexpr int64_t kMaxParquetMemory = int64_t{2} << 30;

void check(const arrow::Status& status) {
  if (!status.ok()) fail_uncoded(ErrorKind::internal, "Arrow could not read a table: {}.", printable(status.message()));
}

size_t read_csv(const TablesModule::CsvRows& rows) {
  auto options = arrow::csv::ParseOptions::Defaults();
  options.delimiter = rows.delimiter;
  options.newlines_in_values = true;
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    rows.ragged(row.text, row.actual_columns);
    return arrow::csv::InvalidRowResult::Skip;
  };
  arrow::csv::BlockParser parser(arrow::system_memory_pool(), options, rows.columns);
  uint32_t taken = 0;
  check(parser.Parse(rows.text, &taken));
  for (int column = 0; column < parser.num_cols() && parser.num_rows() > 0; ++column) {
    if (rows.wanted >= 0 && column != rows.wanted) continue;
    check(parser.VisitColumn(column, [&](const uint8_t* data, uint32_t size, bool) {
      rows.visit(column, {reinterpret_cast<const char*>(data), size});
      return arrow::Status::OK();
    }));
  }
  return taken;
}

class SourceFile : public arrow::io::RandomAccessFile {
 public:
  SourceFile(const Source& source, arrow::MemoryPool& pool) : source_(source), pool_(pool) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> GetSize() override { return source_.size; }
  arrow::Result<int64_t> Tell() const override { return at_; }
  arrow::Status Seek(int64_t position) override {
    at_ = position;
    return position < 0 ? arrow::Status::Invalid("a negative offset") : arrow::Status::OK();
  }
  arrow::Result<int64_t> Read(int64_t bytes, void* out) override {
    const auto got = static_cast<int64_t>(source_.read_at(at_, out, static_cast<size_t>(bytes)));
    at_ += got;
    return got;
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(bytes, &pool_));
    ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(bytes, buffer->mutable_data()));
    return arrow::SliceBuffer(buffer, 0, got);
  }

 private:
  const Source& source_;
  arrow::MemoryPool& pool_;
  int64_t at_ = 0;
};

void read_column(parquet::ByteArrayReader& reader, const TextSink& value) {
  constexpr int64_t kBatch = 1024;
  std::array<int16_t, kBatch> levels;
  std::array<parquet::ByteArray, kBatch> values;
  const int16_t present = reader.descr()->max_definition_level();
  while (reader.HasNext()) {
    int64_t count = 0;
    const int64_t rows = reader.ReadBatch(kBatch, levels.data(), nullptr, values.data(), &count);
    for (int64_t row = 0, next = 0; row < rows; ++row) {
      const bool null = next == count || (present > 0 && levels[row] < present);
      value(null ? std::string_view() : std::string_view(values[next++]));
    }
  }
}

void read_parquet(const Source& source, const std::function<size_t(const std::vector<Column>&)>& choose,
                  const TextSink& value) {
  arrow::CappedMemoryPool pool(arrow::system_memory_pool(), kMaxParquetMemory);
  parquet::ReaderProperties properties(&pool);
  properties.enable_buffered_stream();
  properties.set_buffer_size(int64_t{1} << 20);
  properties.set_page_checksum_verification(true);
  try {
    const auto file = parquet::ParquetFileReader::Open(std::make_shared<SourceFile>(source, pool), properties);
    const parquet::SchemaDescriptor& schema = *file->metadata()->schema();
    std::vector<Column> columns;
    for (int i = 0; i < schema.num_columns(); ++i) {
      const parquet::ColumnDescriptor& column = *schema.Column(i);
      const auto& type = *column.logical_type();
      const bool bytes = column.physical_type() == parquet::Type::BYTE_ARRAY && column.max_repetition_level() == 0;
      columns.push_back({column.path()->ToDotString(), bytes && type.is_string()});
    }
    const int chosen = static_cast<int>(choose(columns));
    for (int group = 0; group < file->metadata()->num_row_groups(); ++group) {
      read_column(static_cast<parquet::ByteArrayReader&>(*file->RowGroup(group)->Column(chosen)), value);
    }
  } catch (const parquet::ParquetException& error) {
    source.refuse("is cut off or damaged, or is not Parquet (" + printable(trimmed(error.what())) + ").");
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const TablesModule spikefit_tables_v1{read_csv, read_parquet};

}  // namespace spikefit::text
