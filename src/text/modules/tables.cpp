#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/csv/parser.h>
#include <arrow/extension_type.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/result.h>
#include <arrow/util/future.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>

#include <algorithm>

#include "base/error.h"
#include "text/modules/modules.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

using Kind = RecordTree::Kind;

// Parquet's pages are commonly 1 MiB, and hundreds where each row is a book.
constexpr int64_t kMaxTableMemory = int64_t{2} << 30;
constexpr int64_t kBatchBytes = int64_t{4} << 20;
constexpr int64_t kMaxBatchRows = 1024;

void check(const arrow::Status& status) {
  if (!status.ok()) throw Error(ErrorKind::internal, "Arrow could not read a table: " + printable(status.message()));
}

size_t read_csv(const TablesModule::CsvRows& rows) {
  auto options = arrow::csv::ParseOptions::Defaults();
  options.delimiter = rows.delimiter;
  options.quoting = rows.quoted;
  options.newlines_in_values = true;
  options.invalid_row_handler = [&](const arrow::csv::InvalidRow& row) {
    rows.ragged(row.text, row.actual_columns);
    return arrow::csv::InvalidRowResult::Skip;
  };
  arrow::csv::BlockParser parser(arrow::system_memory_pool(), options, rows.columns);
  uint32_t taken = 0;
  check(parser.Parse(rows.text, &taken));
  if (parser.num_rows() == 0) return taken;

  // The parser gives its cells column by column.
  const size_t width = rows.wanted.empty() ? static_cast<size_t>(parser.num_cols()) : rows.wanted.size();
  std::vector<std::string_view> cells(width * static_cast<size_t>(parser.num_rows()));
  for (size_t column = 0; column < width; ++column) {
    size_t at = column;
    const auto keep = [&](const uint8_t* data, uint32_t size, bool) {
      cells[std::exchange(at, at + width)] = {reinterpret_cast<const char*>(data), size};
      return arrow::Status::OK();
    };
    check(parser.VisitColumn(rows.wanted.empty() ? static_cast<int>(column) : rows.wanted[column], keep));
  }
  for (size_t start = 0; start < cells.size(); start += width) rows.visit(std::span(cells).subspan(start, width));
  return taken;
}

class SourceFile : public arrow::io::RandomAccessFile {
 public:
  using Pending = arrow::Future<std::shared_ptr<arrow::Buffer>>;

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
  // These read at once. Arrow's own versions use a thread, which can free its buffer after the memory pool is gone.
  Pending ReadAsync(const arrow::io::IOContext& /*context*/, int64_t position, int64_t bytes,
                    bool may_be_short) override {
    return Pending::MakeFinished(ReadAt(position, bytes, may_be_short));
  }
  Pending ReadAsync(const arrow::io::IOContext& context, int64_t position, int64_t bytes) override {
    return ReadAsync(context, position, bytes, true);
  }

 private:
  const Source& source_;
  arrow::MemoryPool& pool_;
  int64_t at_ = 0;
};

bool holds_text(arrow::Type::type type) { return arrow::is_string(type) || type == arrow::Type::STRING_VIEW; }

// Adds a value of this type, with one element in each list.
void add_example(const arrow::DataType& type, std::string_view name, RecordTree& record) {
  if (type.id() == arrow::Type::DICTIONARY) {
    return add_example(*static_cast<const arrow::DictionaryType&>(type).value_type(), name, record);
  }
  const bool is_list = arrow::is_list_like(type.id()) || arrow::is_list_view(type.id());
  if (!is_list && type.id() != arrow::Type::STRUCT) {
    return record.add(holds_text(type.id()) ? Kind::string : Kind::other, name);
  }
  record.open(is_list ? Kind::list : Kind::object, name);
  for (const auto& field : type.fields()) add_example(*field->type(), is_list ? "" : field->name(), record);
  record.close();
}

// Turns the rows of Parquet and Arrow files into records.
class RowReader {
 public:
  RowReader(const Source& source, const TablesModule::TypedRows& rows) : source_(source), rows_(rows) {}

  // The columns to read, in the file's order.
  std::vector<int> choose(const arrow::Schema& schema) const {
    RecordTree example;
    add_example(arrow::StructType(schema.fields()), "", example);
    std::vector<int> columns = rows_.choose(example);
    std::ranges::sort(columns);
    columns.erase(std::ranges::unique(columns).begin(), columns.end());
    return columns;
  }

  void read(const arrow::RecordBatch& batch) {
    // This checks every offset, and that the strings are UTF-8.
    require(batch.ValidateFull());
    const arrow::ArrayVector& columns = batch.columns();
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      record_.clear();
      record_.open(Kind::object, "");
      for (int column = 0; column < batch.num_columns(); ++column)
        add(*columns[column], row, batch.column_name(column));
      record_.close();
      rows_.visit();
    }
  }

  void read(arrow::RecordBatchReader& batches) {
    while (const auto batch = require(batches.Next())) read(*batch);
  }

  void require(const arrow::Status& status) const {
    if (!status.ok()) refuse(status.message());
  }

  template <typename Value>
  Value require(arrow::Result<Value> result) const {
    require(result.status());
    return std::move(result).ValueUnsafe();
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    source_.refuse("table_damaged", "{file} is cut off or damaged, or is not Parquet or Arrow ({cause}).",
                   printable(trimmed(cause)));
  }

 private:
  template <typename Strings>
  void add_string(const arrow::Array& array, int64_t row, std::string_view name) {
    record_.add(Kind::string, name, static_cast<const Strings&>(array).GetView(row));
  }

  template <typename Lists>
  void add_list(const arrow::Array& array, int64_t row, std::string_view name) {
    const auto& lists = static_cast<const Lists&>(array);
    const int64_t start = lists.value_offset(row);
    const int64_t length = lists.value_length(row);
    record_.open(Kind::list, name);
    for (int64_t at = start; at < start + length && !record_.overflowed(); ++at) {
      add(*lists.values(), at, "");
      if (arrow::is_primitive(lists.values()->type_id())) break;
    }
    record_.close();
  }

  void add(const arrow::Array& array, int64_t row, std::string_view name) {
    if (array.IsNull(row)) return record_.add(Kind::null, name);
    switch (array.type_id()) {
      case arrow::Type::STRING:
        return add_string<arrow::StringArray>(array, row, name);
      case arrow::Type::LARGE_STRING:
        return add_string<arrow::LargeStringArray>(array, row, name);
      case arrow::Type::STRING_VIEW:
        return add_string<arrow::StringViewArray>(array, row, name);
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        return add_list<arrow::ListArray>(array, row, name);
      case arrow::Type::LARGE_LIST:
        return add_list<arrow::LargeListArray>(array, row, name);
      case arrow::Type::FIXED_SIZE_LIST:
        return add_list<arrow::FixedSizeListArray>(array, row, name);
      case arrow::Type::LIST_VIEW:
        return add_list<arrow::ListViewArray>(array, row, name);
      case arrow::Type::LARGE_LIST_VIEW:
        return add_list<arrow::LargeListViewArray>(array, row, name);
      case arrow::Type::DICTIONARY: {
        const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
        return add(*coded.dictionary(), coded.GetValueIndex(row), name);
      }
      case arrow::Type::STRUCT: {
        const auto& objects = static_cast<const arrow::StructArray&>(array);
        record_.open(Kind::object, name);
        for (int field = 0; field < objects.num_fields(); ++field) {
          add(*objects.field(field), row, objects.type()->field(field)->name());
        }
        return record_.close();
      }
      default:
        return record_.add(Kind::other, name);
    }
  }

  const Source& source_;
  const TablesModule::TypedRows& rows_;
  RecordTree& record_ = rows_.record;
};

// Parquet stores each leaf of a nested column as a column of its own.
std::vector<int> leaves_of(const std::vector<int>& columns, const parquet::SchemaDescriptor& schema) {
  std::vector<int> leaves;
  for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
    const int column = schema.group_node()->FieldIndex(*schema.GetColumnRoot(leaf));
    if (std::ranges::binary_search(columns, column)) leaves.push_back(leaf);
  }
  return leaves;
}

void read_parquet(const Source& source, const TablesModule::TypedRows& rows) {
  arrow::CappedMemoryPool pool(arrow::system_memory_pool(), kMaxTableMemory);
  parquet::ReaderProperties properties(&pool);
  properties.enable_buffered_stream();
  properties.set_buffer_size(int64_t{1} << 20);
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties conversion(false);
  conversion.set_pre_buffer(false);
  RowReader reader(source, rows);
  try {
    parquet::arrow::FileReaderBuilder builder;
    reader.require(builder.Open(std::make_shared<SourceFile>(source, pool), properties));
    const auto file = reader.require(builder.memory_pool(&pool)->properties(conversion)->Build());
    std::shared_ptr<arrow::Schema> schema;
    reader.require(file->GetSchema(&schema));
    const auto metadata = file->parquet_reader()->metadata();
    const std::vector<int> leaves = leaves_of(reader.choose(*schema), *metadata->schema());
    for (int index = 0; index < metadata->num_row_groups(); ++index) {
      const auto group = metadata->RowGroup(index);
      if (group->num_rows() <= 0) continue;
      rows.expect(group->num_rows());
      const int64_t row_bytes = std::max<int64_t>(1, group->total_byte_size() / group->num_rows());
      file->set_batch_size(std::clamp<int64_t>(kBatchBytes / row_bytes, 1, kMaxBatchRows));
      reader.read(*reader.require(file->GetRecordBatchReader({index}, leaves)));
    }
  } catch (const parquet::ParquetException& error) {
    reader.refuse(error.what());
  }
}

// The file form is the stream form between a signature and an index. Each is opened twice: the first time for the
// schema, and the second to read the chosen columns alone.
void read_arrow(const Source& source, const TablesModule::TypedRows& rows) {
  arrow::CappedMemoryPool pool(arrow::system_memory_pool(), kMaxTableMemory);
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.memory_pool = &pool;
  options.use_threads = false;
  RowReader reader(source, rows);
  const auto input = [&] { return std::make_shared<SourceFile>(source, pool); };
  const auto read = [&](const arrow::RecordBatch& batch) {
    rows.expect(batch.num_rows());
    reader.read(batch);
  };
  if (source.head(6) == "ARROW1") {
    const auto open = [&] { return reader.require(arrow::ipc::RecordBatchFileReader::Open(input(), options)); };
    options.included_fields = reader.choose(*open()->schema());
    const auto file = open();
    for (int at = 0; at < file->num_record_batches(); ++at) read(*reader.require(file->ReadRecordBatch(at)));
  } else {
    const auto open = [&] { return reader.require(arrow::ipc::RecordBatchStreamReader::Open(input(), options)); };
    options.included_fields = reader.choose(*open()->schema());
    for (const auto stream = open(); const auto batch = reader.require(stream->Next());) read(*batch);
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const TablesModule spikefit_tables_v2{read_csv, read_parquet, read_arrow};

}  // namespace spikefit::text
