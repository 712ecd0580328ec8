# Stand-ins for NVIDIA's libraries, which the real probe finds through LD_LIBRARY_PATH. cards.h says how to drive them.
add_library(stand_in_cuda SHARED cuda.cpp)
add_library(stand_in_nvml SHARED nvml.cpp)
target_include_directories(stand_in_nvml SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda)
set_target_properties(stand_in_nvml PROPERTIES OUTPUT_NAME nvidia-ml)
set_target_properties(stand_in_cuda stand_in_nvml PROPERTIES
  SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
add_custom_target(stand_in_driver DEPENDS stand_in_cuda stand_in_nvml)
