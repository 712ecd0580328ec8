add_executable(train_and_generate train_and_generate.cpp)
target_link_libraries(train_and_generate PRIVATE spikefit::spikefit)
# Away from spikefit's own programs, like anyone else's.
set_target_properties(train_and_generate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/bin)
