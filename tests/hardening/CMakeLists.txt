spikefit_test(hardening spikefit_api)
# scripts/fuzz builds the same files with Clang.
file(GLOB targets CONFIGURE_DEPENDS fuzz/*.cpp)
target_sources(test_hardening PRIVATE ${targets})
