find_package(CURL REQUIRED)
find_package(LibArchive REQUIRED)
find_package(Parquet CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(zstd CONFIG REQUIRED)
find_program(CARGO cargo REQUIRED)

# text_module(NAME LIBRARY...): lib/libspikefit_NAME.so, from NAME.cpp.
function(text_module name)
  add_library(spikefit_${name} MODULE ${name}.cpp)
  target_link_libraries(spikefit_${name} PRIVATE spikefit_text ${ARGN})
  target_link_options(spikefit_${name} PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
  add_dependencies(text_modules spikefit_${name})
endfunction()

text_module(archives LibArchive::LibArchive ZLIB::ZLIB zstd::libzstd_shared)
text_module(encodings ICU::uc)
text_module(http CURL::libcurl)
text_module(tables Parquet::parquet_shared)

set(crate ${CMAKE_CURRENT_SOURCE_DIR}/tokenizers)
set(cargo_target ${PROJECT_BINARY_DIR}/cargo)
if(DEFINED ENV{CARGO_TARGET_DIR})
  get_filename_component(cargo_target "$ENV{CARGO_TARGET_DIR}" ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
endif()
set(library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libspikefit_tokenizers.so)
file(GLOB crate_sources CONFIGURE_DEPENDS ${crate}/src/*.rs)
add_custom_command(
  OUTPUT ${library}
  COMMAND ${CMAKE_COMMAND} -E env CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=${CMAKE_CXX_COMPILER}
          ${CARGO} build --quiet --release --manifest-path ${crate}/Cargo.toml --target-dir ${cargo_target}
  # A process that has the old file loaded must keep it.
  COMMAND ${CMAKE_COMMAND} -E rm -f ${library}
  COMMAND ${CMAKE_COMMAND} -E copy ${cargo_target}/release/libspikefit_tokenizers.so ${library}
  DEPENDS ${crate}/Cargo.toml ${crate_sources}
  COMMENT "Building the tokenizers module"
  VERBATIM)
add_custom_target(spikefit_tokenizers ALL DEPENDS ${library})
add_dependencies(text_modules spikefit_tokenizers)
