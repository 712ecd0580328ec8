# The CUDA module, as a project of its own: it needs only the CUDA toolkit, and the headers two folders up.
cmake_minimum_required(VERSION 3.25.2)
set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build")
# One compiler takes all the host's code, since the module is linked with its standard library.
if(DEFINED ENV{CUDAHOSTCXX})
  set(CMAKE_CXX_COMPILER $ENV{CUDAHOSTCXX})
endif()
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

set(CMAKE_CUDA_ARCHITECTURES ${SPIKEFIT_CUDA_ARCHITECTURES})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
include_directories(../.. ../../../include)
# Without implicit FMA, the neurons and the optimizer round as they do on the CPU.
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--fmad=false;--expt-relaxed-constexpr;--generate-line-info>")
# The surrogate gradient divides once for each neuron and time step. These kernels would spend several more
# instructions each time on the quotient's last bit.
set_source_files_properties(fire.cu encode_gradient.cu PROPERTIES COMPILE_OPTIONS --prec-div=false)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.cu)
add_library(spikefit_cuda MODULE ${sources})

# Most of a file's time in nvcc goes to headers. So a host with few cores compiles the kernels' files in lots.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
if(cores LESS_EQUAL 4)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(spikefit_cuda PROPERTIES UNITY_BUILD ON)
endif()

target_link_libraries(spikefit_cuda PRIVATE CUDA::cudart_static CUDA::cublasLt)
target_link_options(spikefit_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
