cmake_minimum_required(VERSION 4.4)
project(spikefit VERSION 0.3.0 LANGUAGES CXX)

option(SPIKEFIT_TESTS "Define the tests and benchmarks" OFF)
option(SPIKEFIT_SANITIZE "The flags turn the sanitizers on" OFF)
option(SPIKEFIT_BY_FOLDER "Compile each folder as one file: faster from nothing, slower after an edit" ON)
set(SPIKEFIT_TOOLS "" CACHE PATH "The folder of the installed environments")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# A dependency turns this on later and caches the result, so a second configure would otherwise rebuild everything.
set(THREADS_PREFER_PTHREAD_FLAG ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror;-Wno-missing-field-initializers>")
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-semantic-interposition>")
add_link_options(LINKER:--as-needed)

include(cmake/targets.cmake)

# All that scripts/run builds: the programs, and the modules that they load.
add_custom_target(product)

add_subdirectory(web)

# From the bottom up. A layer may import only those before it; tests/e2e/test_layout.py reads this list.
set(SPIKEFIT_LAYERS base request memory backend model text train capacity jobs api server cli)
foreach(layer IN LISTS SPIKEFIT_LAYERS)
  file(GLOB found CONFIGURE_DEPENDS src/${layer}/CMakeLists.txt)
  if(found)
    add_subdirectory(src/${layer})
  endif()
endforeach()

include(cmake/install.cmake)

if(SPIKEFIT_TESTS)
  enable_testing()
  # scripts/run and scripts/package may configure this folder again, without the test libraries on their path.
  list(APPEND CMAKE_PREFIX_PATH ${SPIKEFIT_TOOLS}/check)
  find_package(GTest CONFIG REQUIRED)
  add_custom_target(sanitized_tests)
  file(GLOB lists CONFIGURE_DEPENDS tests/*/CMakeLists.txt bench/CMakeLists.txt examples/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endif()
