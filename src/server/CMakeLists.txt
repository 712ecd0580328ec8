find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(httplib CONFIG REQUIRED)

spikefit_layer(server spikefit_api)
target_link_libraries(spikefit_server PRIVATE spikefit_page prometheus-cpp::core spdlog::spdlog)
# The header alone: its target would also bring TLS and compression, which belong to a proxy.
target_include_directories(spikefit_server SYSTEM PRIVATE ${HTTPLIB_INCLUDE_DIR})
# In this file, Request is httplib's.
set_source_files_properties(listener.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
