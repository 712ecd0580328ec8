# libspikefit_mpi.so, against the MPI whose C++ compiler wrapper SPIKEFIT_MPICXX names.
set(SPIKEFIT_MPICXX "" CACHE FILEPATH "MPI's mpicxx; empty leaves the MPI module out")
if(NOT EXISTS "${SPIKEFIT_MPICXX}")
  return()
endif()

# FindMPI keeps what it found, even for another wrapper.
if(NOT MPI_CXX_COMPILER STREQUAL SPIKEFIT_MPICXX)
  get_cmake_property(cached CACHE_VARIABLES)
  list(FILTER cached INCLUDE REGEX "^MPI(EXEC)?_")
  foreach(name IN LISTS cached)
    unset(${name} CACHE)
  endforeach()
  set(MPI_CXX_COMPILER ${SPIKEFIT_MPICXX} CACHE FILEPATH "")
endif()
set(MPI_CXX_SKIP_MPICXX ON)
# Its trial program would need every library that MPI does, and a site's may be newer than this toolchain's.
set(MPI_SKIP_GUESSING ON)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
find_package(MPI REQUIRED COMPONENTS CXX GLOBAL)

add_library(spikefit_mpi MODULE module.cpp)
target_link_libraries(spikefit_mpi PRIVATE MPI::MPI_CXX)
add_dependencies(product spikefit_mpi)
