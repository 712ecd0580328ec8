spikefit_layer(train spikefit_request)
if(TARGET spikefit_model)
  target_link_libraries(spikefit_train PUBLIC spikefit_model)
endif()
