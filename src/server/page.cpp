#include "server/page.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "page/files.h"

namespace spikefit::server {

std::optional<Reply> page_reply(const Call& call) {
  const std::string path = fmt::format("/{}", fmt::join(call.segments, "/"));
  const auto files = page_files();
  const auto file = std::ranges::find(files, path, &PageFile::path);
  if (file == files.end()) return {};
  if (call.method != "GET" && call.method != "HEAD") {
    throw HttpError(405, "The page's files take GET only.", {{"Allow", "GET, HEAD"}});
  }
  const bool takes_gzip = preference(call.header("accept-encoding"), "gzip") > 0;
  Reply reply{.media_type = std::string(file->media_type), .body = std::string(takes_gzip ? file->gzip : file->bytes)};
  if (takes_gzip) reply.headers["Content-Encoding"] = "gzip";
  reply.headers["Vary"] = "Accept-Encoding";
  // An asset's name holds the hash of its content.
  reply.headers["Cache-Control"] = path.starts_with("/assets/") ? "max-age=31536000, immutable" : "no-cache";
  return reply;
}

}  // namespace spikefit::server
