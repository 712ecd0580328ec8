# The same tests run on a card, for scripts/gpu-check, and on the host harness, for the cuda stage. Neither is in `all`.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_tests OBJECT EXCLUDE_FROM_ALL ${sources})
target_include_directories(cuda_tests PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(cuda_tests PUBLIC spikefit_model GTest::gmock_main)
target_compile_options(cuda_tests PUBLIC -O0)
compile_by_folder(cuda_tests)

add_executable(test_cuda EXCLUDE_FROM_ALL card/schedule.cpp)
target_link_libraries(test_cuda PRIVATE cuda_tests)

# The module's own source, compiled for the host. The harness's headers come first, and replace two.
set(module ${PROJECT_SOURCE_DIR}/src/backend/cuda)
set(toolkit ${SPIKEFIT_TOOLS}/cuda13/targets/x86_64-linux/include)
file(GLOB kernels CONFIGURE_DEPENDS ${module}/*.cu)
file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cpp harness/*.cpp)
list(TRANSFORM kernels REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" kernels "#include <cuda_runtime.h>\n" ${kernels})
file(CONFIGURE OUTPUT kernels.cpp CONTENT "${kernels}")
add_library(cuda_on_host SHARED EXCLUDE_FROM_ALL ${sources} ${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp)
target_include_directories(cuda_on_host PUBLIC harness ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include ..)
target_include_directories(cuda_on_host SYSTEM PUBLIC ${toolkit})
target_compile_options(cuda_on_host PRIVATE -ffp-contract=off -fno-strict-aliasing -Wno-unknown-pragmas)
compile_by_folder(cuda_on_host)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The loader looks for the module in the lib/ beside the program's bin/.
file(GLOB sources CONFIGURE_DEPENDS host/*.cpp)
add_executable(test_cuda_on_host EXCLUDE_FROM_ALL ${sources} ${PROJECT_SOURCE_DIR}/src/train/ranks/team.cpp)
target_include_directories(test_cuda_on_host PRIVATE harness)
target_link_libraries(test_cuda_on_host PRIVATE cuda_tests cuda_on_host)
target_compile_definitions(test_cuda_on_host PRIVATE STAND_IN_NVML="$<TARGET_FILE:stand_in_nvml>")
add_dependencies(test_cuda_on_host stand_in_nvml)
compile_by_folder(test_cuda_on_host)
set_target_properties(cuda_on_host test_cuda_on_host PROPERTIES
  LIBRARY_OUTPUT_NAME spikefit_cuda LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cuda-on-host/lib
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cuda-on-host/bin)
