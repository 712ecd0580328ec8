#include "server/page.h"

namespace spikefit::server {

Reply page_reply(const PageFile& file, const Call& call) {
  const bool takes_gzip = preference(call.header("accept-encoding"), "gzip") > 0;
  Reply reply{.media_type = std::string(file.media_type), .body = std::string(takes_gzip ? file.gzip : file.bytes)};
  if (takes_gzip) reply.headers["Content-Encoding"] = "gzip";
  reply.headers["Vary"] = "Accept-Encoding";
  // An asset's name holds the hash of its content, so it never goes stale.
  reply.headers["Cache-Control"] = file.path.starts_with("/assets/") ? "max-age=31536000, immutable" : "no-cache";
  return reply;
}

}  // namespace spikefit::server
