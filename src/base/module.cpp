#include "base/module.h"

#include <dlfcn.h>
#include <link.h>

#include "base/error.h"
#include "base/files.h"

namespace spikefit {

const fs::path& install_prefix() {
  static const fs::path prefix = [] {
    Dl_info info{};
    void* map = nullptr;
    ::dladdr1(reinterpret_cast<void*>(&install_prefix), &info, &map, RTLD_DL_LINKMAP);
    // The loader has no name for the main program, so /proc gives that. After a rebuild it may end in " (deleted)",
    // which leaves its folder as it is.
    const char* library = map != nullptr ? static_cast<link_map*>(map)->l_name : "";
    const fs::path file = *library != '\0' ? fs::weakly_canonical(library) : fs::read_symlink("/proc/self/exe");
    return file.parent_path().parent_path();
  }();
  return prefix;
}

void* module_symbol(std::string_view name, const char* symbol) {
  const fs::path path = install_prefix() / "lib" / ("libspikefit_" + std::string(name) + ".so");
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = library != nullptr ? ::dlsym(library, symbol) : nullptr;
  if (address == nullptr) {
    fail(ErrorKind::unavailable, "module_not_loaded", "The {name} module cannot be loaded: {cause}.", name,
         ::dlerror());
  }
  return address;
}

}  // namespace spikefit
