find_package(SQLiteCpp CONFIG REQUIRED)

spikefit_layer(jobs spikefit_capacity spikefit_train spikefit_text SQLiteCpp)

add_executable(spikefit-worker worker/main.cpp)
target_link_libraries(spikefit-worker PRIVATE spikefit_jobs)
add_dependencies(product spikefit-worker)
