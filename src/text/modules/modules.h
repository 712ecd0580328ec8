#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/module.h"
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

// libarchive.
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

struct Column {
  std::string name;
  bool is_text = false;
};

// Arrow.
struct TablesModule {
  static constexpr const char* kName = "tables";
  static constexpr const char* kSymbol = "spikefit_tables_v1";

  struct CsvRows {
    std::string_view text;
    char delimiter = ',';
    int columns = -1;  // Negative: as many as the first row has.
    int wanted = -1;   // The column to visit. Negative: all.
    std::function<void(int column, std::string_view value)> visit;
    // For a row of `text` with another number of cells. It is skipped unless this throws.
    std::function<void(std::string_view row, int cells)> ragged;
  };
  // Reads whole rows from the start of the text, and returns the bytes that they took.
  size_t (*read_csv)(const CsvRows& rows);
  // Gives every value of the column that `choose` picks. A null is empty.
  void (*read_parquet)(const Source& source, const std::function<size_t(const std::vector<Column>&)>& choose,
                       const TextSink& value);
};

// libcurl.
struct HttpModule {
  static constexpr const char* kName = "http";
  static constexpr const char* kSymbol = "spikefit_http_v1";

  struct Query {
    std::string url;
    std::string bearer_token;  // Never sent on to another host.
    bool head = false;
    std::string wanted_header;
    long connect_seconds = 0;
    long stall_seconds = 0;
    size_t max_bytes = 0;
  };
  struct Answer {
    std::string failure;  // Why there is no answer.
    long status = 0;
    std::string header;
    std::string body;
  };
  Answer (*ask)(const Query& query);
};

}  // namespace spikefit::text
