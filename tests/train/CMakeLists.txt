spikefit_test(train spikefit_train)

# One stand-in, under the names of the driver and of NCCL.
add_library(sums_cuda SHARED standin/streams.cpp)
add_library(sums_nccl SHARED standin/nccl.cpp)
target_link_libraries(sums_nccl PRIVATE sums_cuda)
set_target_properties(sums_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY standin)
set_target_properties(sums_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY standin)
target_link_libraries(test_train PRIVATE sums_cuda)
target_compile_definitions(test_train PRIVATE STANDIN_NCCL="$<TARGET_FILE:sums_nccl>")
add_dependencies(test_train sums_nccl)
