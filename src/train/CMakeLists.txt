spikefit_layer(train spikefit_model spikefit_request)
add_subdirectory(mpi)
