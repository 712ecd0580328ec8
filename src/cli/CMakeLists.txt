find_package(CLI11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(spikefit ${sources})
target_link_libraries(spikefit PRIVATE spikefit_api spikefit_server CLI11::CLI11)
compile_by_folder(spikefit)
add_dependencies(spikefit spikefit-worker)
add_dependencies(product spikefit)
# It runs once for a few microseconds, and takes long to optimize. At -O0 the linker would give its slow copies of
# std::string's functions to the whole program.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O1)
