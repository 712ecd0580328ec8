// Preloaded into a server, this makes it take itself for another account, which a test without root cannot become.

#include <unistd.h>

extern "C" uid_t geteuid() noexcept { return ::getuid() + 1; }
