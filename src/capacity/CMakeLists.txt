add_subdirectory(probe)

spikefit_layer(capacity spikefit_request spikefit_model)
add_dependencies(spikefit_capacity spikefit-probe)
