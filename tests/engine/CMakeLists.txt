spikefit_test(engine SANITIZED spikefit_model)
set_source_files_properties(plain.cpp plain_memory.cpp PROPERTIES COMPILE_OPTIONS "-O1;-ffp-contract=off")

# The kernels again on each lesser instruction set, or skipped where this processor lacks it.
foreach(isa SSE41 AVX2 AVX2_VNNI AVX512_CORE AVX512_CORE_VNNI)
  add_test(NAME kernels_${isa} COMMAND test_engine --gtest_brief=1 --gtest_filter=Kernels.*)
  set_tests_properties(kernels_${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa}
    SKIP_REGULAR_EXPRESSION "This processor lacks")
endforeach()

# The thread pool under ThreadSanitizer, which cannot be combined with the other sanitizers.
if(NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  add_executable(test_thread_pool thread_pool_test.cpp races/openmp.cpp ${PROJECT_SOURCE_DIR}/src/backend/cpu/thread_pool.cpp)
  target_include_directories(test_thread_pool PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(test_thread_pool PRIVATE -O0 -g1 -fopenmp -fsanitize=thread)
  target_link_options(test_thread_pool PRIVATE -fsanitize=thread)
  target_link_libraries(test_thread_pool PRIVATE GTest::gtest_main)
  add_test(NAME thread_pool_races COMMAND test_thread_pool --gtest_brief=1)
endif()
