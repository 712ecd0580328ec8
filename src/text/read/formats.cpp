#include "text/read/formats.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.h"

namespace spikefit::text {
namespace {

using namespace std::string_view_literals;

constexpr std::pair<std::string_view, std::string_view> kBinaries[] = {
    {"%PDF-", "a PDF"},
    {"{\\rtf", "an RTF document"},
    {"%!PS", "a PostScript document"},
    {"\xD0\xCF\x11\xE0", "an Office document"},
    {"\x89PNG", "a PNG image"},
    {"\xFF\xD8\xFF", "a JPEG image"},
    {"GIF89a", "a GIF image"},
    {"\177ELF", "a program"},
    {"SQLite format 3\0"sv, "an SQLite database"},
    {"7z\xBC\xAF", "a 7z archive"},
    {"Rar!\x1A", "a RAR archive"},
    {"ARROW1\0"sv, "an Arrow file"},
    {"version https://git-lfs", "a Git LFS pointer"},
};

struct Signature {
  size_t offset;
  std::string_view bytes;
  Format format;
};

// Each holds a byte that text does not.
constexpr Signature kSignatures[] = {
    {0, "\x1F\x8B", Format::compressed},     {0, "\x28\xB5\x2F\xFD", Format::compressed},
    {1, "\x2A\x4D\x18", Format::compressed}, {0, "\xFD\x37zXZ\0"sv, Format::compressed},
    {0, "PK\3\4", Format::archive},          {0, "PK\5\6", Format::archive},
    {257, "ustar\0"sv, Format::archive},     {257, "ustar  \0"sv, Format::archive},
    {0, "PAR1\x15", Format::parquet},
};

constexpr std::pair<std::string_view, Format> kEndings[] = {
    {"", Format::unnamed},     {".jsonl", Format::json},  {".ndjson", Format::json}, {".json", Format::json},
    {".csv", Format::csv},     {".tsv", Format::tsv},     {".tab", Format::tsv},     {".parquet", Format::parquet},
    {".tar", Format::archive}, {".zip", Format::archive},
};

constexpr std::string_view kCompressedEndings[] = {".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz"};

std::string ending_of(const std::string& name) { return lower_case(fs::path(name).extension().native()); }

bool has_compressed_ending(const std::string& name) {
  return std::ranges::count(kCompressedEndings, ending_of(name)) > 0;
}

}  // namespace

Format format_of(const Source& source) {
  const std::string head = source.head(512);
  const auto has = [&](size_t at, std::string_view bytes) {
    return at <= head.size() && std::string_view(head).substr(at).starts_with(bytes);
  };
  for (const auto& [bytes, what] : kBinaries) {
    if (has(0, bytes)) refuse_binary(source, what);
  }
  if (ending_of(source.name) == ".pdf") refuse_binary(source, "a PDF");
  for (const Signature& signature : kSignatures) {
    if (has(signature.offset, signature.bytes)) return signature.format;
  }
  if (has(0, "BZh") && (has(4, "1AY&SY") || has(4, "\x17rE8P"))) return Format::compressed;
  if (has_compressed_ending(source.name) && head.size() < 10) source.refuse("is cut off: it has no whole header.");

  // Browsers undo gzip as they download, and keep the name.
  const std::string ending = ending_of(name_inside(source.name));
  const auto* known = std::ranges::find(kEndings, ending, &std::pair<std::string_view, Format>::first);
  return known != std::end(kEndings) ? known->second : Format::plain;
}

std::string name_inside(const std::string& name) {
  if (has_compressed_ending(name)) return fs::path(name).replace_extension();
  return ending_of(name) == ".tgz" ? fs::path(name).replace_extension(".tar").native() : name;
}

bool is_clutter(const fs::path& path) {
  return std::any_of(path.begin(), path.end(), [](const fs::path& part) {
    const std::string name = lower_case(part.native());
    const bool hidden = name.starts_with('.') && name != "." && name != "..";
    return hidden || name == "__macosx" || name == "thumbs.db" || name == "desktop.ini";
  });
}

bool marks_office_file(std::string_view entry) { return entry == "[Content_Types].xml" || entry == "mimetype"; }

void refuse_binary(const Source& source, std::string_view what) {
  source.refuse(fmt::format("is {}, not text. Convert it to plain text or CSV, or leave it out.", what));
}

}  // namespace spikefit::text
