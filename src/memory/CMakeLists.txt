spikefit_layer(memory spikefit_base)
