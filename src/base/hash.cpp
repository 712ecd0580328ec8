#include "base/hash.h"

// EVP, which replaces these calls, would first load every algorithm: 3 MiB more in each process.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <sys/random.h>

#include <span>
#include <vector>

#include "base/error.h"
#include "base/files.h"

namespace spikefit {
namespace {

std::string hexadecimal(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return text;
}

void check(bool succeeded) {
  if (!succeeded) throw Error(ErrorKind::internal, "OpenSSL could not compute a SHA-256 digest.");
}

}  // namespace

Sha256::Sha256() : context_(new SHA256_CTX, [](SHA256_CTX* context) { delete context; }) {
  check(SHA256_Init(context_.get()) == 1);
}

void Sha256::add(const void* data, size_t bytes) { check(SHA256_Update(context_.get(), data, bytes) == 1); }

std::string Sha256::finish() {
  unsigned char digest[32];
  check(SHA256_Final(digest, context_.get()) == 1);
  return hexadecimal(digest);
}

std::string sha256(std::string_view content) {
  Sha256 hash;
  hash.add(content);
  return hash.finish();
}

std::string sha256_of_file(const fs::path& path) {
  InputFile file(path);
  Sha256 hash;
  std::vector<char> buffer(size_t{256} << 10);
  while (const size_t got = file.read(buffer.data(), buffer.size())) hash.add(buffer.data(), got);
  return hash.finish();
}

std::string random_hex(size_t bytes) {
  std::vector<unsigned char> random(bytes);
  if (::getentropy(random.data(), bytes) != 0) throw Error(ErrorKind::internal, "The kernel gave no random bytes.");
  return hexadecimal(random);
}

}  // namespace spikefit
