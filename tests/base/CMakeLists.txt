spikefit_test(base spikefit_base)
