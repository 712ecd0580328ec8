spikefit_test(engine SANITIZED spikefit_model)
set_source_files_properties(plain.cpp plain_memory.cpp PROPERTIES COMPILE_OPTIONS "-O1;-ffp-contract=off")

# The kernels again on each lesser instruction set; one that this processor lacks falls to the best that it has.
foreach(isa SSE41 AVX2 AVX2_VNNI AVX512_CORE AVX512_CORE_VNNI)
  add_test(NAME kernels_${isa} COMMAND test_engine --gtest_brief=1 --gtest_filter=Kernels.*)
  set_tests_properties(kernels_${isa} PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=${isa})
endforeach()
