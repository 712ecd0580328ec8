#include "text/read/corpus_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/spelling.h"
#include "text/read/formats.h"
#include "text/read/records.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr int64_t kMaxEntries = 1'000'000;
constexpr size_t kMaxEntryPath = 1024;

}  // namespace

void check_options(const ReadOptions& options) {
  check_encoding(options.encoding);
  parse_delimiter(options);
}

void CorpusReader::read(const Source& source, size_t depth) {
  const Format format = format_of(source);
  if ((format == Format::compressed || format == Format::archive) && depth == kMaxDepth) {
    fail_uncoded(ErrorKind::too_large, "{} is packed more than {} levels deep.", source.label, kMaxDepth);
  }
  switch (format) {
    case Format::plain:
      return read_plain(source);
    case Format::unnamed:
      return read_unnamed(source);
    case Format::json:
      return read_json_records(source, options_, writer_);
    case Format::csv:
      return read_csv(source, options_, ',', writer_);
    case Format::tsv:
      return read_csv(source, options_, '\t', writer_);
    case Format::parquet:
      return read_parquet(source, options_, writer_);
    case Format::compressed:
      return read_compressed(source, depth);
    case Format::archive:
      return read_archive(source, depth);
  }
}

void CorpusReader::read_plain(const Source& source) {
  for (TextStream stream(source, options_.encoding); stream.more(); stream.drop(stream.text().size())) {
    writer_.append(stream.text());
  }
  writer_.end_document();
}

void CorpusReader::read_unnamed(const Source& source) {
  TextStream start(source, options_.encoding);
  start.more();
  if (looks_like_json_lines(start.text())) return read_json_records(source, options_, writer_);
  if (options_.text_field.empty() && options_.delimiter.empty()) return read_plain(source);
  if (trimmed(start.text()).starts_with('[')) return read_json_records(source, options_, writer_);
  read_csv(source, options_, ',', writer_);
}

void CorpusReader::spool_unpacked(std::string_view bytes, Spool& spool, const Source& source, size_t depth) {
  check_limit(unpacked_[depth] += static_cast<int64_t>(bytes.size()), limit_, source.label, " once unpacked");
  spool.write(bytes.data(), bytes.size());
}

void CorpusReader::read_compressed(const Source& source, size_t depth) {
  Spool spool(scratch_);
  module_table<ArchivesModule>().decompress(source, [&](auto bytes) { spool_unpacked(bytes, spool, source, depth); });
  read(spool.since(0, name_inside(source.name), source.label), depth + 1);
}

// Entries are read in the order of their paths, so that an archive gives what its folder gives.
void CorpusReader::read_archive(const Source& source, size_t depth) {
  using Entry = ArchivesModule::Entry;
  Spool spool(scratch_);
  std::multimap<std::string, std::pair<int64_t, int64_t>> ranges;
  const auto label_of = [&](const std::string& path) { return fmt::format("{} in {}", printable(path), source.label); };
  int64_t start = 0;
  const auto add = [&](const Entry& entry) {
    std::pair range(start, spool.size() - start);
    start = spool.size();
    if (++entries_ > kMaxEntries || entry.path.size() > kMaxEntryPath) {
      fail_uncoded(ErrorKind::too_large, "{} is over the limit of {} entries, or of {} bytes in a path.", source.label,
                   with_commas(kMaxEntries), kMaxEntryPath);
    }
    if (marks_office_file(entry.path)) refuse_binary(source, "an office document or e-book");
    if (entry.kind == Entry::Kind::folder) return;
    const std::string path = fs::path(entry.path).lexically_normal();
    const auto target = ranges.find(fs::path(entry.target).lexically_normal());
    if (entry.kind == Entry::Kind::hard_link && target != ranges.end()) {
      range = target->second;
      check_limit(unpacked_[depth] += range.second, limit_, source.label, " once unpacked");
    } else if (entry.kind != Entry::Kind::file && !is_clutter(path)) {
      fail_uncoded(ErrorKind::invalid_request, "{} is a link or a device, not a file. Pack the file itself.",
                   label_of(path));
    }
    ranges.emplace(path, range);
  };
  module_table<ArchivesModule>().unpack(source, [&](auto bytes) { spool_unpacked(bytes, spool, source, depth); }, add);

  for (const auto& [path, range] : ranges) {
    if (is_clutter(path)) continue;
    Source entry = spool.since(range.first, path, label_of(path));
    entry.size = range.second;
    read(entry, depth + 1);
  }
}

}  // namespace spikefit::text
