cmake_minimum_required(VERSION 3.25)
project(dxrun VERSION 0.1.0 LANGUAGES C CXX)

option(DXRUN_TESTS "Define the test targets (needs Catch2)" ON)
option(CMAKE_UNITY_BUILD "Compile sources in batches, which read the library headers once" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)  # so that all checkouts share one compiler cache

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # the torch module links our static libraries
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(Boost CONFIG REQUIRED COMPONENTS json serialization)
find_package(CLI11 CONFIG REQUIRED)
find_package(CURL 7.85 REQUIRED)  # for CURLOPT_PROTOCOLS_STR
find_package(dnnl 3 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(HighFive CONFIG REQUIRED)
find_package(highs CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(Iconv REQUIRED)
find_package(JPEG REQUIRED)
find_package(LibArchive REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(libdeflate CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)  # only to hold oneDNN to one thread
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(PNG REQUIRED)
find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
find_package(TIFF 4.5 REQUIRED)  # for error handlers that belong to one file
find_package(tomlplusplus CONFIG REQUIRED)
find_package(utf8proc CONFIG REQUIRED)
find_package(WebP CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_program(DXRUN_PYTHON python3 DOC "The Python that dxreport and plug-ins run on by default")
include(cmake/onnxruntime.cmake)
include(cmake/torch.cmake)

# Without contraction, results do not depend on where a compiler chooses to fuse operations.
# Nothing reads floating-point traps or errno, and saying so lets loops over pixels vectorise.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffp-contract=off -fno-trapping-math -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  add_compile_options(-Wno-maybe-uninitialized)  # fires falsely on a std::variant that holds a string
  add_compile_options(-Wno-dangling-reference)   # and on a function that takes a string and returns a static
endif()
include_directories(src)

add_subdirectory(src)
include(cmake/install.cmake)
if(DXRUN_TESTS)
  enable_testing()
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()
