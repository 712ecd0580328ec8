find_package(benchmark CONFIG REQUIRED)
add_executable(bench_plan plan.cpp)
target_link_libraries(bench_plan PRIVATE spikefit_model spikefit_request benchmark::benchmark)

add_executable(bench_sdk sdk.cpp)
target_link_libraries(bench_sdk PRIVATE spikefit::spikefit spikefit_request)

add_executable(bench_work work.cpp)
target_link_libraries(bench_work PRIVATE spikefit_model spikefit_request)
