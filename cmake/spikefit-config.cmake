# find_package(spikefit) gives the target spikefit::spikefit, from wherever the package now is.
if(TARGET spikefit::spikefit)
  return()
endif()

get_filename_component(_spikefit_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
add_library(spikefit::spikefit SHARED IMPORTED)
set_target_properties(spikefit::spikefit PROPERTIES
  IMPORTED_LOCATION "${_spikefit_prefix}/lib/libspikefit.so"
  IMPORTED_SONAME libspikefit.so
  INTERFACE_COMPILE_FEATURES cxx_std_20
  INTERFACE_INCLUDE_DIRECTORIES "${_spikefit_prefix}/include"
  # A process has one C++ library, and the caller's compiler may come with an older one than spikefit needs.
  INTERFACE_LINK_LIBRARIES "${_spikefit_prefix}/lib/libstdc++.so.6")
unset(_spikefit_prefix)
