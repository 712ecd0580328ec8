spikefit_test(server spikefit_server)
