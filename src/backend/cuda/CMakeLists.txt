# The CUDA module, as a project of its own: it needs only the CUDA toolkit, and the headers two folders up.
cmake_minimum_required(VERSION 3.25.2)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
project(spikefit_cuda LANGUAGES CXX CUDA)

find_package(CUDAToolkit 12.0 REQUIRED)

# Some hosts have nvcc, but cuBLASLt only in the wheel that PyTorch installs.
set(SPIKEFIT_PYTHON_PACKAGES "" CACHE STRING "Folders of Python packages that may hold NVIDIA's wheels")
if(NOT TARGET CUDA::cublasLt)
  set(wheel_folders nvidia/cu${CUDAToolkit_VERSION_MAJOR} nvidia/cublas)
  find_path(CUBLASLT_WHEEL lib/libcublasLt.so.${CUDAToolkit_VERSION_MAJOR}
            PATHS ${SPIKEFIT_PYTHON_PACKAGES} PATH_SUFFIXES ${wheel_folders} NO_DEFAULT_PATH)
  if(NOT CUBLASLT_WHEEL)
    message(FATAL_ERROR "cuBLASLt ${CUDAToolkit_VERSION_MAJOR} is neither in the CUDA toolkit nor in a wheel under "
                        "SPIKEFIT_PYTHON_PACKAGES (${SPIKEFIT_PYTHON_PACKAGES}).")
  endif()
  add_library(CUDA::cublasLt SHARED IMPORTED)
  set_target_properties(CUDA::cublasLt PROPERTIES
    IMPORTED_LOCATION ${CUBLASLT_WHEEL}/lib/libcublasLt.so.${CUDAToolkit_VERSION_MAJOR}
    INTERFACE_INCLUDE_DIRECTORIES ${CUBLASLT_WHEEL}/include)
endif()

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
  CUDA_ARCHITECTURES "${SPIKEFIT_CUDA_ARCHITECTURES}")
target_include_directories(spikefit_cuda PRIVATE ../.. ../../../include)
# Without implicit FMA, the neurons and the optimizer round as they do on the CPU.
target_compile_options(spikefit_cuda PRIVATE
  "$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;--generate-line-info>")
target_link_libraries(spikefit_cuda PRIVATE CUDA::cudart_static CUDA::cublasLt)
target_link_options(spikefit_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
