# The commands print no token ids, so the Python tests and the benchmark reach the text layer through this program.
add_executable(text_tool text_tool.cpp)
target_link_libraries(text_tool PRIVATE spikefit_text)
target_compile_options(text_tool PRIVATE -O0)
add_dependencies(text_tool text_modules)
