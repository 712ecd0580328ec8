#include "text/read/corpus_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/spelling.h"
#include "text/read/fields.h"
#include "text/read/layout.h"
#include "text/read/records.h"
#include "text/store.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr int64_t kMaxEntries = 1'000'000;
constexpr size_t kMaxEntryPath = 1024;

// The options say that a file has records, whatever its name says, and then its start tells JSON from a table.
Format text_format(const Source& source, const ReadOptions& options, Format named) {
  const bool has_records = !options.text_field.empty() || !options.delimiter.empty();
  if (!has_records && named != Format::unnamed) return named;
  TextStream stream(source, options.encoding);
  stream.more();
  const std::string_view start = trimmed(stream.text());
  if (looks_like_json(start)) return Format::json;
  if (!has_records) return Format::plain;
  const bool is_named_table = named == Format::csv || named == Format::tsv;
  if (is_named_table) return named;
  // What is meant as JSON and is broken should be refused as JSON, not as a table.
  const bool is_meant_as_json = start.starts_with('{') || start.starts_with('[') ||
                                (named == Format::json && start.find('{') != std::string_view::npos);
  return options.delimiter.empty() && is_meant_as_json ? Format::json : Format::csv;
}

void read_plain(const Source& source, const ReadOptions& options, DatasetWriter& writer) {
  for (TextStream stream(source, options.encoding); stream.more(); stream.drop(stream.text().size())) {
    writer.append(stream.text());
  }
  writer.end_document();
}

}  // namespace

void check_options(const ReadOptions& options) {
  check_encoding(options.encoding);
  parse_delimiter(options);
  text_paths(options);
}

CorpusReader::CorpusReader(const fs::path& home, std::string_view name, const ReadOptions& options, Use use,
                           int64_t limit)
    : home_(home), name_(printable(name)), options_(options), use_(use), limit_(limit), main_(home, name, limit) {}

void CorpusReader::read_each(const std::vector<std::string>& paths, std::string_view label,
                             const std::function<void(size_t)>& read_file) {
  const std::vector<Role> roles = roles_of(paths);
  if (!paths.empty() && std::ranges::count(roles, Role::not_text) == std::ssize(roles)) {
    fail(ErrorKind::invalid_request, "only_metadata",
         "{folder} holds only cards, licences, metadata or backups, such as {file}. To read such a file, name it.",
         label, printable(paths[0]));
  }
  DatasetWriter* const outer = writer_;
  const bool is_held_out = use_ == Use::validate || outer != &main_;
  const bool keeps_validation = !is_held_out && use_ != Use::read;
  const Role held_out = std::ranges::count(roles, Role::validation) > 0 ? Role::validation : Role::test;
  const Role wanted = is_held_out ? held_out : Role::training;
  for (size_t at = 0; at < paths.size(); ++at) {
    if (roles[at] == Role::text || roles[at] == wanted) {
      read_file(at);
    } else if (roles[at] == Role::validation && keeps_validation) {
      if (!validation_) validation_.emplace(home_, name_ + " (validation split)", limit_);
      writer_ = &*validation_;
      read_file(at);
      writer_ = outer;
    } else {
      main_.note_left_out(paths[at]);
    }
  }
}

Dataset CorpusReader::commit() {
  main_.require_text();
  if (!options_.delimiter.empty() && !has_read_a_table_) {
    fail_field("delimiter", "delimiter_unused", "{name} is not a table with a delimiter. Leave --delimiter out.",
               name_);
  }
  if (validation_ && !validation_->empty()) main_.reading().validation_id = validation_->commit(use_).id;
  return main_.commit(use_);
}

void CorpusReader::read(const Source& source, size_t depth) {
  const Format format = format_of(source);
  if (format != Format::compressed && format != Format::archive) return read_text(source, format);
  if (depth == kMaxDepth) {
    fail(ErrorKind::too_large, "packed_too_deep", "{file} is packed more than {limit} levels deep.", source.label,
         kMaxDepth);
  }
  format == Format::compressed ? read_compressed(source, depth) : read_archive(source, depth);
}

void CorpusReader::read_text(const Source& source, Format format) {
  ++writer_->reading().files;
  if (format == Format::parquet || format == Format::arrow) return read_typed_table(source, options_, format, *writer_);
  format = text_format(source, options_, format);
  if (format == Format::plain) return read_plain(source, options_, *writer_);
  if (format == Format::json) return read_json_records(source, options_, *writer_);
  has_read_a_table_ = true;
  read_csv(source, options_, format == Format::tsv ? '\t' : ',', *writer_);
}

void CorpusReader::count_unpacked(int64_t bytes, const Source& source, size_t depth) {
  unpacked_[depth] += bytes;
  if (unpacked_[depth] <= limit_) return;
  fail(ErrorKind::too_large, "too_large_unpacked", "{file} is over the limit of {limit} bytes once unpacked.",
       source.label, with_commas(limit_));
}

void CorpusReader::spool_unpacked(std::string_view bytes, Spool& spool, const Source& source, size_t depth) {
  count_unpacked(std::ssize(bytes), source, depth);
  spool.write(bytes.data(), bytes.size());
}

void CorpusReader::read_compressed(const Source& source, size_t depth) {
  Spool spool(datasets_folder(home_));
  module_table<ArchivesModule>().decompress(source, [&](auto bytes) { spool_unpacked(bytes, spool, source, depth); });
  read(spool.since(0, name_inside(source.name), source.label), depth + 1);
}

// Entries are read in the order of their paths, so that an archive gives what its folder gives.
void CorpusReader::read_archive(const Source& source, size_t depth) {
  using Entry = ArchivesModule::Entry;
  Spool spool(datasets_folder(home_));
  std::multimap<std::string, std::pair<int64_t, int64_t>> ranges;  // Each entry's offset and size in the spool.
  const auto label_of = [&](const std::string& path) { return fmt::format("{} in {}", printable(path), source.label); };
  int64_t start = 0;
  const auto add = [&](const Entry& entry) {
    std::pair range(start, spool.size() - start);
    start = spool.size();
    if (++entries_ > kMaxEntries || entry.path.size() > kMaxEntryPath) {
      fail(ErrorKind::too_large, "too_many_entries",
           "{file} is over the limit of {entries} entries, or of {bytes} bytes in a path.", source.label,
           with_commas(kMaxEntries), kMaxEntryPath);
    }
    if (marks_office_file(entry.path)) refuse_binary(source, message("an_office_file", "an office document or e-book"));
    if (entry.kind == Entry::Kind::folder) return;
    const std::string path = fs::path(entry.path).lexically_normal();
    const auto target = ranges.find(fs::path(entry.target).lexically_normal());
    if (entry.kind == Entry::Kind::hard_link && target != ranges.end()) {
      range = target->second;
      count_unpacked(range.second, source, depth);
    } else if (entry.kind != Entry::Kind::file && !is_clutter(path)) {
      fail(ErrorKind::invalid_request, "entry_not_a_file",
           "{file} is a link or a device, not a file. Pack the file itself.", label_of(path));
    }
    ranges.emplace(path, range);
  };
  module_table<ArchivesModule>().unpack(source, [&](auto bytes) { spool_unpacked(bytes, spool, source, depth); }, add);

  std::vector<std::string> paths;
  std::vector<std::pair<int64_t, int64_t>> places;
  for (const auto& [path, range] : ranges) {
    if (is_clutter(path)) continue;
    paths.push_back(path);
    places.push_back(range);
  }
  read_each(paths, source.label, [&](size_t at) {
    Source entry = spool.since(places[at].first, paths[at], label_of(paths[at]));
    entry.size = places[at].second;
    read(entry, depth + 1);
  });
}

}  // namespace spikefit::text
