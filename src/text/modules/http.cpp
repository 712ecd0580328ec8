#include <curl/curl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>

#include "text/modules/modules.h"

namespace spikefit::text {
namespace {

constexpr long kMaxSeconds = 1800;

// The path built into libcurl is the build machine's.
const char* certificate_bundle() {
  for (const char* variable : {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}) {
    if (const char* path = std::getenv(variable); path != nullptr && *path != '\0') return path;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (::access(path, R_OK) == 0) return path;
  }
  return nullptr;
}

struct Body {
  std::string& bytes;
  size_t limit;
};

size_t append(const char* data, size_t, size_t size, void* context) {
  const Body& body = *static_cast<Body*>(context);
  if (body.bytes.size() + size > body.limit) return CURL_WRITEFUNC_ERROR;
  body.bytes.append(data, size);
  return size;
}

// From the first answer that has it, along the redirects.
std::string header_of(CURL* curl, const char* name) {
  long redirects = 0;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
  for (int hop = 0; hop <= redirects; ++hop) {
    curl_header* header = nullptr;
    if (curl_easy_header(curl, name, 0, CURLH_HEADER, hop, &header) == CURLHE_OK) return header->value;
  }
  return "";
}

// By Retry-After, or by the hub's own `RateLimit: "resolvers";r=0;t=55`, where r is the calls left and t the seconds.
int64_t wait_seconds(CURL* curl, long status) {
  std::string limit = header_of(curl, "RateLimit");
  std::erase(limit, ' ');
  constexpr std::string_view kNoneLeft = ";r=0;t=";
  if (const size_t at = limit.find(kNoneLeft); status == 429 && at != std::string::npos) {
    return std::strtoll(limit.c_str() + at + kNoneLeft.size(), nullptr, 10);
  }
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  return seconds;
}

HttpModule::Answer ask(const HttpModule::Query& query) {
  const std::unique_ptr<CURL, void (*)(CURL*)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = owner.get();
  if (curl == nullptr) return {.failure = "libcurl could not start"};
  HttpModule::Answer answer;
  Body body{answer.body, query.max_bytes};
  char cause[CURL_ERROR_SIZE] = {};
  curl_easy_setopt(curl, CURLOPT_URL, query.url.c_str());
  curl_easy_setopt(curl, CURLOPT_NOBODY, query.head ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, query.url.starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "spikefit/" SPIKEFIT_VERSION);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, query.connect_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, query.stall_seconds);
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, kMaxSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
  if (const char* bundle = certificate_bundle()) curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
  if (!query.bearer_token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, query.bearer_token.c_str());
  }

  const CURLcode code = curl_easy_perform(curl);
  if (code == CURLE_WRITE_ERROR) return {.failure = fmt::format("the file is over {} bytes", query.max_bytes)};
  if (code == CURLE_SSL_CACERT_BADFILE && certificate_bundle() == nullptr) {
    return {.failure = "this host has no CA certificates; install ca-certificates, or set SSL_CERT_FILE"};
  }
  if (code != CURLE_OK) return {.failure = *cause != '\0' ? cause : curl_easy_strerror(code)};
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
  answer.commit = header_of(curl, "X-Repo-Commit");
  answer.wait_seconds = wait_seconds(curl, answer.status);
  return answer;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const HttpModule spikefit_http_v2{ask};

}  // namespace spikefit::text
