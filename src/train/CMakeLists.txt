spikefit_layer(train spikefit_model spikefit_request)
add_subdirectory(ranks/mpi)
