# Defines the target `torch`. LibTorch's own CMake files want a CUDA toolkit wherever it has CUDA.
# We compile no kernels, so a PyTorch wheel's headers and libraries are enough.
set(DXRUN_PYTORCH "" CACHE PATH "The folder of the Python package torch, to use in place of LibTorch")
if(NOT DXRUN_PYTORCH)
  find_package(Torch CONFIG REQUIRED)
  return()
endif()

if(NOT EXISTS ${DXRUN_PYTORCH}/lib/libtorch.so)
  message(FATAL_ERROR "DXRUN_PYTORCH is ${DXRUN_PYTORCH}, which holds no lib/libtorch.so")
endif()
file(STRINGS ${DXRUN_PYTORCH}/version.py version_line REGEX "^__version__")
string(REGEX MATCH "[0-9][^']*" Torch_VERSION "${version_line}")
add_library(torch INTERFACE IMPORTED)
target_include_directories(torch INTERFACE ${DXRUN_PYTORCH}/include)
# libtorch.so has no symbols of its own, but it loads the CUDA kernels.
target_link_libraries(torch INTERFACE -Wl,--no-as-needed ${DXRUN_PYTORCH}/lib/libtorch.so
                      ${DXRUN_PYTORCH}/lib/libtorch_cpu.so ${DXRUN_PYTORCH}/lib/libc10.so)
# `import torch` preloads these, since cuDNN and cuSPARSE do not find them in the wheels' folders.
file(GLOB preloaded ${DXRUN_PYTORCH}/../nvidia/*/lib/libnvJitLink.so.*
                    ${DXRUN_PYTORCH}/../nvidia/*/lib/libnvrtc.so.*
                    ${DXRUN_PYTORCH}/../nvidia/*/lib/libnvrtc-builtins.so.*)
target_link_libraries(torch INTERFACE ${preloaded})
