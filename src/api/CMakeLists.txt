spikefit_layer(api spikefit_jobs)

# The Python files of an exported model, which the assembler copies in.
configure_file(sharing/embedded.s.in embedded.s @ONLY)
add_custom_command(
  OUTPUT embedded.o
  COMMAND ${CMAKE_CXX_COMPILER} -c embedded.s -o embedded.o
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/embedded.s ${PROJECT_SOURCE_DIR}/reference/model.py
          ${PROJECT_SOURCE_DIR}/reference/modeling_spikefit.py
  COMMENT "Embedding the reference model")
target_sources(spikefit_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.o)

# The SDK as other programs link it. It finds the worker and the modules beside itself, wherever they are.
add_library(spikefit_sdk SHARED $<TARGET_OBJECTS:spikefit_api> ${CMAKE_CURRENT_BINARY_DIR}/embedded.o)
add_library(spikefit::spikefit ALIAS spikefit_sdk)
set_target_properties(spikefit_sdk PROPERTIES OUTPUT_NAME spikefit)
target_include_directories(spikefit_sdk INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(spikefit_sdk PRIVATE spikefit_jobs)
# A linker with a sysroot does not follow the library's rpath to what it needs, so that is checked here instead.
target_link_options(spikefit_sdk PRIVATE LINKER:--no-undefined INTERFACE LINKER:--allow-shlib-undefined)
add_dependencies(spikefit_sdk spikefit-worker)
add_dependencies(product spikefit_sdk)
