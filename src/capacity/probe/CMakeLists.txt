find_path(NVML_INCLUDE_DIR nvml.h PATH_SUFFIXES ../targets/x86_64-linux/include targets/x86_64-linux/include REQUIRED)

# The probe links none of our libraries, so it starts in a millisecond.
add_executable(spikefit-probe main.cpp cuda.cpp nvml.cpp)
target_include_directories(spikefit-probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(spikefit-probe SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
find_package(Threads REQUIRED)
target_link_libraries(spikefit-probe PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(product spikefit-probe)
