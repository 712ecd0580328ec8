find_package(OpenMP REQUIRED COMPONENTS CXX)

spikefit_layer(memory spikefit_base OpenMP::OpenMP_CXX)
