// Preloaded, this makes the host look nearly full without filling it. SMALL_HOST names a file that holds a number of
// MiB, and /proc/meminfo then shows that much free, less what the workers with the same SMALL_HOST really hold.
// A file under the folder $SMALL_HOST_ROOT is also read in place of the host's own file of that path.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <string>

namespace {

long resident_kib(const std::filesystem::path& process, const std::string& marker) {
  std::string name;
  std::ifstream(process / "comm") >> name;
  if (name != "spikefit-worker") return 0;
  std::ifstream environment(process / "environ");
  for (std::string entry; std::getline(environment, entry, '\0');) {
    if (entry != marker) continue;
    long pages = 0;
    long resident = 0;
    long shared = 0;
    std::ifstream(process / "statm") >> pages >> resident >> shared;
    return (resident - shared) * 4;
  }
  return 0;
}

FILE* meminfo(const char* budget_file) {
  long free_kib = 0;
  std::ifstream(budget_file) >> free_kib;
  free_kib *= 1024;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    free_kib -= resident_kib(process.path(), std::string("SMALL_HOST=") + budget_file);
  }
  FILE* file = std::tmpfile();
  std::fprintf(file, "MemTotal: 4194304 kB\nMemAvailable: %ld kB\n", free_kib);
  std::fseek(file, 0, SEEK_SET);
  return file;
}

}  // namespace

// What std::ifstream opens a file with.
extern "C" FILE* fopen(const char* path, const char* mode) {
  const char* budget_file = std::getenv("SMALL_HOST");
  if (budget_file != nullptr && std::strcmp(path, "/proc/meminfo") == 0) return meminfo(budget_file);
  const auto real_fopen = reinterpret_cast<FILE* (*)(const char*, const char*)>(::dlsym(RTLD_NEXT, "fopen"));
  if (const char* root = std::getenv("SMALL_HOST_ROOT"); root != nullptr && mode[0] == 'r') {
    if (FILE* file = real_fopen((std::string(root) + path).c_str(), mode)) return file;
  }
  return real_fopen(path, mode);
}
