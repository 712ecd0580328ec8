find_package(Crc32c CONFIG REQUIRED)
find_package(ICU REQUIRED COMPONENTS uc)

spikefit_layer(text spikefit_base spikefit_request Crc32c::crc32c)
# For its UTF-8 macros only.
target_include_directories(spikefit_text SYSTEM PRIVATE ${ICU_INCLUDE_DIRS})

# The built-in sample text. The assembler copies the pages in, so a change to one compiles nothing.
file(GLOB readme CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md)
file(GLOB docs CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS readme docs)
  string(APPEND pages ".incbin \"${page}\"\n.byte 10\n")
endforeach()
configure_file(datasets/sample_text.s.in sample_text.s @ONLY)
add_custom_command(
  OUTPUT sample_text.o
  COMMAND ${CMAKE_CXX_COMPILER} -c sample_text.s -o sample_text.o
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/sample_text.s ${readme} ${docs}
  COMMENT "Embedding the sample text")
target_sources(spikefit_text PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/sample_text.o)

add_custom_target(text_modules)
add_dependencies(product text_modules)
if(NOT SPIKEFIT_SANITIZE)
  add_subdirectory(modules)
endif()
