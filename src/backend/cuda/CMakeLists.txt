# The CUDA module, as a project of its own: it needs only the CUDA toolkit, and the headers two folders up.
cmake_minimum_required(VERSION 3.25.2)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
project(spikefit_cuda LANGUAGES CXX CUDA)

find_package(CUDAToolkit 12.0 REQUIRED)

# Machine code for 8.0 also runs on 8.6 and 8.9. Later cards compile the PTX of 9.0, if their driver is as new as nvcc.
# Blackwell's first drivers are older than CUDA 12.9, so under CUDA 12 it gets machine code too.
set(architectures 75-real 80-real 90)
if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8 AND CUDAToolkit_VERSION VERSION_LESS 13)
  list(APPEND architectures 100-real 120-real)
endif()
set(SPIKEFIT_CUDA_ARCHITECTURES "${architectures}" CACHE STRING "The cards to compile for")

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(spikefit_cuda MODULE ${sources})
set_target_properties(spikefit_cuda PROPERTIES
  CXX_STANDARD 20 CUDA_STANDARD 20 CXX_EXTENSIONS OFF CUDA_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF
  CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static
  CUDA_ARCHITECTURES "${SPIKEFIT_CUDA_ARCHITECTURES}" UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(spikefit_cuda PRIVATE ../.. ../../../include)
# Without implicit FMA, the neurons and the optimizer round as they do on the CPU.
target_compile_options(spikefit_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;--generate-line-info>")
target_link_libraries(spikefit_cuda PRIVATE CUDA::cublasLt CUDA::cudart_static)
target_link_options(spikefit_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
