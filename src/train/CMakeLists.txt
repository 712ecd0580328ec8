spikefit_layer(train spikefit_model spikefit_request spikefit_text)
add_subdirectory(ranks/mpi)
