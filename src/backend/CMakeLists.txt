find_package(dnnl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_path(NVML_INCLUDE_DIR nvml.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)

spikefit_layer(backend spikefit_memory OpenMP::OpenMP_CXX)
# Highway includes this file again for each vector target.
set_source_files_properties(cpu/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(spikefit_backend SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
target_link_libraries(spikefit_backend PRIVATE DNNL::dnnl hwy::hwy)
target_compile_options(spikefit_backend PRIVATE -ffp-contract=off)
# SSE2, AVX2, AVX-512, and AVX-512 with byte compression and bf16. The others add build time and no speed.
set(SPIKEFIT_SKIPPED_TARGETS "HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_SPR|HWY_AVX10_2" CACHE STRING "Highway targets")
# A sanitized target takes minutes to compile, so those that this processor cannot run are left out.
file(STRINGS /proc/cpuinfo has_avx512 REGEX avx512f LIMIT_COUNT 1)
if(SPIKEFIT_SANITIZE AND NOT has_avx512)
  string(APPEND SPIKEFIT_SKIPPED_TARGETS "|HWY_AVX3|HWY_AVX3_ZEN4")
endif()
target_compile_definitions(spikefit_backend PRIVATE "HWY_DISABLED_TARGETS=(${SPIKEFIT_SKIPPED_TARGETS})")
