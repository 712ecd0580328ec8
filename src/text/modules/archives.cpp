#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <clocale>

#include "text/modules/modules.h"
#include "text/utf8.h"

namespace spikefit::text {
namespace {

constexpr size_t kBlock = size_t{128} << 10;

[[noreturn]] void refuse_damaged(const Source& source, const char* cause) {
  source.refuse("archive_damaged", "{file} is cut off or damaged ({cause}).",
                printable(cause != nullptr ? cause : "unreadable data"));
}

// libarchive gives entries' names in the thread's locale, and the C locale has none beyond ASCII.
class Utf8Locale {
 public:
  Utf8Locale() : previous_(::uselocale(utf8())) {}
  Utf8Locale(const Utf8Locale&) = delete;
  ~Utf8Locale() { ::uselocale(previous_); }

 private:
  static locale_t utf8() {
    static const locale_t locale = ::newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }
  locale_t previous_;
};

class Reader {
 public:
  Reader(const Source& source, std::initializer_list<int (*)(archive*)> abilities) : source_(source) {
    for (const auto enable : abilities) enable(handle());
    archive_read_set_seek_callback(handle(), seek);
    if (archive_read_open(handle(), this, nullptr, read, nullptr) != ARCHIVE_OK) refuse();
  }

  archive* handle() const { return archive_.get(); }

  // Null at the end.
  archive_entry* next() const {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle(), &entry);
    if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY) refuse();
    return status == ARCHIVE_EOF ? nullptr : entry;
  }

  void copy_entry(const TextSink& bytes) {
    while (const la_ssize_t got = archive_read_data(handle(), output_.data(), output_.size())) {
      if (got < 0) refuse();
      bytes({output_.data(), static_cast<size_t>(got)});
    }
  }

 private:
  [[noreturn]] void refuse() const {
    if (failure_) std::rethrow_exception(failure_);
    refuse_damaged(source_, archive_error_string(handle()));
  }

  static la_ssize_t read(archive*, void* reader, const void** block) {
    Reader& self = *static_cast<Reader*>(reader);
    *block = self.input_.data();
    try {
      const auto got = static_cast<la_ssize_t>(self.source_.read_at(self.at_, self.input_.data(), kBlock));
      self.at_ += got;
      return got;
    } catch (...) {
      self.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t seek(archive*, void* reader, la_int64_t offset, int whence) {
    Reader& self = *static_cast<Reader*>(reader);
    const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self.at_ : self.source_.size;
    return self.at_ = base + std::clamp(offset, -base, self.source_.size - base);
  }

  const Source& source_;
  int64_t at_ = 0;
  std::string input_ = std::string(kBlock, '\0');
  std::string output_ = std::string(kBlock, '\0');
  std::exception_ptr failure_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

// libarchive does not check a gzip file's checksum, so a damaged one would pass for other text.
void gunzip(const Source& source, const TextSink& bytes) {
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, inflateEnd);
  std::vector<Bytef> input(kBlock), output(kBlock);
  bool between_members = false;
  for (int64_t at = 0;;) {
    if (stream.avail_in == 0) {
      stream.next_in = input.data();
      stream.avail_in = static_cast<uInt>(source.read_at(at, input.data(), kBlock));
      at += stream.avail_in;
      if (stream.avail_in == 0 && between_members) return;
    }
    if (between_members && *stream.next_in == 0) {  // Padding, as tapes and some tar programs add.
      ++stream.next_in;
      --stream.avail_in;
      continue;
    }
    stream.next_out = output.data();
    stream.avail_out = kBlock;
    const int status = inflate(&stream, Z_NO_FLUSH);
    between_members = status == Z_STREAM_END;
    if (status != Z_OK && !between_members) refuse_damaged(source, stream.msg ? stream.msg : "it ends too soon");
    bytes({reinterpret_cast<const char*>(output.data()), kBlock - stream.avail_out});
    if (between_members) inflateReset(&stream);
  }
}

// libarchive refuses a window over 128 MiB, and `zstd --long=31`, which large public dumps use, has one of 2 GiB. Of
// that, only as much is touched as the file has text.
void unzstd(const Source& source, const TextSink& bytes) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  std::vector<char> input(kBlock), output(kBlock);
  size_t to_come = 0;  // Zero at the end of a frame.
  for (int64_t at = 0; at < source.size; at += kBlock) {
    ZSTD_inBuffer from{input.data(), source.read_at(at, input.data(), kBlock), 0};
    for (bool has_more_output = false; from.pos < from.size || has_more_output;) {
      ZSTD_outBuffer to{output.data(), kBlock, 0};
      to_come = ZSTD_decompressStream(context.get(), &to, &from);
      if (ZSTD_isError(to_come) != 0) refuse_damaged(source, ZSTD_getErrorName(to_come));
      bytes({output.data(), to.pos});
      has_more_output = to.pos == to.size && to_come != 0;
    }
  }
  if (to_come != 0) refuse_damaged(source, "it ends too soon");
}

void decompress(const Source& source, const TextSink& bytes) {
  const std::string head = source.head(4);
  if (head.starts_with("\x1f\x8b")) return gunzip(source, bytes);
  // The second is a skippable frame, which pzstd puts first.
  if (head == "\x28\xB5\x2F\xFD" || head.ends_with("\x2A\x4D\x18")) return unzstd(source, bytes);
  Reader reader(source, {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                         archive_read_support_format_raw, archive_read_support_format_empty});
  if (archive_filter_code(reader.handle(), 0) == ARCHIVE_FILTER_NONE) refuse_damaged(source, "its header is broken");
  if (reader.next() != nullptr) reader.copy_entry(bytes);
}

ArchivesModule::Entry describe(archive_entry* entry) {
  using enum ArchivesModule::Entry::Kind;
  const char* path = archive_entry_pathname(entry);
  const char* target = archive_entry_hardlink(entry);
  const auto type = archive_entry_filetype(entry);
  const auto kind = target != nullptr ? hard_link : type == AE_IFREG ? file : type == AE_IFDIR ? folder : other;
  return {kind, path != nullptr ? path : "", target != nullptr ? target : ""};
}

void unpack(const Source& source, const TextSink& bytes, const std::function<void(ArchivesModule::Entry)>& done) {
  const Utf8Locale locale;
  // A zip is read by its index, which is at its end, so one that is cut off is never taken for a shorter one.
  Reader reader(source, {archive_read_support_format_zip_seekable, archive_read_support_format_tar});
  while (archive_entry* entry = reader.next()) {
    if (archive_entry_is_encrypted(entry) != 0) {
      source.refuse("archive_encrypted", "{file} needs a password. Unpack it, and give the files.");
    }
    reader.copy_entry(bytes);
    done(describe(entry));
  }
  const bool is_tar = (archive_format(reader.handle()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
  if (is_tar && archive_read_header_position(reader.handle()) >= source.size) {
    refuse_damaged(source, "the mark that ends a tar is missing");
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const ArchivesModule spikefit_archives_v1{decompress, unpack};

}  // namespace spikefit::text
