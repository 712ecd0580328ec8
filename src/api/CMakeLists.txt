spikefit_layer(api spikefit_jobs)

# The SDK as other programs link it. It finds the worker and the modules beside itself, wherever they are.
file(CONFIGURE OUTPUT sdk.cpp CONTENT "")
add_library(spikefit_sdk SHARED ${CMAKE_CURRENT_BINARY_DIR}/sdk.cpp)
add_library(spikefit::spikefit ALIAS spikefit_sdk)
set_target_properties(spikefit_sdk PROPERTIES OUTPUT_NAME spikefit)
target_include_directories(spikefit_sdk INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(spikefit_sdk PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,spikefit_api>)
add_dependencies(spikefit_sdk spikefit-worker)
add_dependencies(product spikefit_sdk)
