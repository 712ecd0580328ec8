#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/module.h"
#include "text/read/record_tree.h"
#include "text/read/source.h"

// What this layer asks of heavy libraries. Each is a module, so that a command that does not need one never loads it.
// The modules are built with the program, and throw its errors. Rename a module's symbol when its table changes.
namespace spikefit::text {

template <typename Table>
const Table& module_table() {
  static const Table& table = *static_cast<const Table*>(module_symbol(Table::kName, Table::kSymbol));
  return table;
}

using TextSink = std::function<void(std::string_view)>;

// ICU.
struct EncodingsModule {
  static constexpr const char* kName = "encodings";
  static constexpr const char* kSymbol = "spikefit_encodings_v1";

  // Appends the next bytes to `text` as UTF-8, and returns how many it took: all of them, or those before the fault
  // (which may have begun in the last call, so the count can be negative).
  using Converter = std::function<int64_t(std::string_view bytes, bool last, std::string& text)>;
  // Empty for an unknown encoding.
  Converter (*open)(const std::string& encoding);
};

// libarchive, zlib and zstd.
struct ArchivesModule {
  static constexpr const char* kName = "archives";
  static constexpr const char* kSymbol = "spikefit_archives_v1";

  struct Entry {
    enum class Kind { file, folder, hard_link, other } kind;
    std::string path;
    std::string target;  // Of a hard link.
  };
  // Undoes gzip, zstd, bzip2 or xz.
  void (*decompress)(const Source& source, const TextSink& bytes);
  // Gives each entry of a zip or tar: its bytes, then the entry itself.
  void (*unpack)(const Source& source, const TextSink& bytes, const std::function<void(Entry)>& done);
};

// Arrow.
struct TablesModule {
  static constexpr const char* kName = "tables";
  static constexpr const char* kSymbol = "spikefit_tables_v2";

  struct CsvRows {
    std::string_view text;
    char delimiter = ',';
    bool quoted = true;       // False if quote marks are just text.
    int columns = -1;         // Negative: as many as the first row has.
    std::vector<int> wanted;  // The columns to visit, in this order. Empty: all.
    std::function<void(std::span<const std::string_view> cells)> visit;
    // For a row of `text` with another number of cells. It is skipped unless this throws.
    std::function<void(std::string_view row, int cells)> ragged;
  };
  // Reads whole rows from the start of the text, and returns the bytes that they took.
  size_t (*read_csv)(const CsvRows& rows);

  struct TypedRows {
    // Given a record with every field of the schema, and one element in each list: which columns to read.
    std::function<std::vector<int>(const RecordTree& schema)> choose;
    // Told of rows before they are read.
    std::function<void(int64_t rows)> expect;
    // Each row is put here, with valid UTF-8 only, and then visited.
    RecordTree& record;
    std::function<void()> visit;
  };
  void (*read_parquet)(const Source& source, const TypedRows& rows);
  void (*read_arrow)(const Source& source, const TypedRows& rows);
};

// libcurl.
struct HttpModule {
  static constexpr const char* kName = "http";
  static constexpr const char* kSymbol = "spikefit_http_v2";

  struct Query {
    std::string url;
    std::string bearer_token;  // Never sent on to another host.
    bool head = false;
    long connect_seconds = 0;
    long stall_seconds = 0;
    size_t max_bytes = 0;
  };
  struct Answer {
    std::string failure;  // Why there is no answer.
    long status = 0;
    std::string commit;        // The hub's X-Repo-Commit header.
    int64_t wait_seconds = 0;  // How long the server asks a client to wait before it tries again.
    std::string body;
  };
  Answer (*ask)(const Query& query);
};

}  // namespace spikefit::text
