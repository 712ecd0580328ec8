spikefit_layer(request spikefit_base)
