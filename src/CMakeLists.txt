# One library per folder, each depending only on those above it in this file.
function(dxrun_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/src/(backend/(onednn|torch)/|model/onnx/(codec|runtime)/|app/(main|allocation)\\.cpp)")
  add_library(dxrun_${folder} STATIC ${sources})
  target_link_libraries(dxrun_${folder} ${ARGN})
endfunction()

dxrun_library(base PUBLIC fmt::fmt PRIVATE libdeflate::libdeflate_shared OpenSSL::Crypto Threads::Threads ZLIB::ZLIB ${CMAKE_DL_LIBS})
dxrun_library(config PUBLIC dxrun_base PRIVATE Iconv::Iconv tomlplusplus::tomlplusplus utf8proc::utf8proc)
dxrun_library(input PUBLIC dxrun_base)
dxrun_library(data PUBLIC dxrun_config dxrun_input PRIVATE Boost::json CURL::libcurl JPEG::JPEG LibArchive::LibArchive PNG::PNG
              TIFF::TIFF WebP::webp WebP::webpdemux ZLIB::ZLIB)
dxrun_library(model PUBLIC dxrun_data PRIVATE Boost::headers HighFive::HighFive)
dxrun_library(backend PUBLIC dxrun_model PRIVATE hwy::hwy)
dxrun_library(coverage PUBLIC dxrun_config PRIVATE Boost::headers Eigen3::Eigen hwy::hwy)
dxrun_library(search PUBLIC dxrun_backend dxrun_coverage PRIVATE Eigen3::Eigen highs::highs utf8proc::utf8proc)
dxrun_library(store PUBLIC dxrun_search PRIVATE HighFive::HighFive)
dxrun_library(parallel PUBLIC dxrun_store Boost::serialization PRIVATE MPI::MPI_CXX)
dxrun_library(engine PUBLIC dxrun_parallel dxrun_store)
dxrun_library(experiment PUBLIC dxrun_engine)
dxrun_library(study PUBLIC dxrun_experiment PRIVATE Boost::headers)
dxrun_library(app PUBLIC dxrun_study PRIVATE Boost::json CLI11::CLI11 utf8proc::utf8proc)

# Eigen would otherwise order its sums by the cache sizes of the CPU that it finds.
target_compile_definitions(dxrun_coverage PRIVATE EIGEN_NO_CPUID)
target_compile_definitions(dxrun_search PRIVATE EIGEN_NO_CPUID)

# No time is spent in these, and optimising them less halves the time that they take to build.
foreach(folder config model store experiment study app)
  target_compile_options(dxrun_${folder} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

set_source_files_properties(model/functions.cpp study/papers/ssim.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

# Highway compiles these once for each instruction set, by including them again.
set_source_files_properties(backend/lanes/kernels.cpp backend/onednn/kernels.cpp coverage/geometry/point_set.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

set(stamp ${CMAKE_CURRENT_BINARY_DIR}/build.cpp)
add_custom_target(dxrun_stamp BYPRODUCTS ${stamp} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBINARY=${PROJECT_BINARY_DIR}
          -DOUTPUT=${stamp} -DVERSION=${PROJECT_VERSION} -DTORCH=${Torch_VERSION} -DPYTHON=${DXRUN_PYTHON}
          "-DPREFIXES=$<JOIN:${CMAKE_PREFIX_PATH},:>"
          "-DTOOLCHAIN=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION} ${CMAKE_BUILD_TYPE} ${CMAKE_CXX_FLAGS} ${Torch_VERSION}"
          -P ${PROJECT_SOURCE_DIR}/cmake/stamp.cmake)
target_sources(dxrun_base PRIVATE ${stamp})
set_source_files_properties(${stamp} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Loading LibTorch costs each rank seconds and tens of megabytes, so it sits behind dlopen.
file(GLOB torch_sources CONFIGURE_DEPENDS backend/torch/*.cpp)
add_library(dxrun_torch MODULE ${torch_sources})
target_link_libraries(dxrun_torch PRIVATE dxrun_model torch)

# So does protobuf, which brings 60 libraries with it.
add_library(dxrun_onnx MODULE model/onnx/codec/codec.cpp)
target_link_libraries(dxrun_onnx PRIVATE dxrun_model ONNX::onnx_proto protobuf::libprotobuf)

file(GLOB onednn_sources CONFIGURE_DEPENDS backend/onednn/*.cpp)
add_library(dxrun_onednn MODULE ${onednn_sources})
target_link_libraries(dxrun_onednn PRIVATE dxrun_model DNNL::dnnl hwy::hwy OpenMP::OpenMP_CXX)

add_library(dxrun_onnxruntime MODULE model/onnx/runtime/runtime.cpp)
target_link_libraries(dxrun_onnxruntime PRIVATE dxrun_model)
target_include_directories(dxrun_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})

add_executable(dxrun app/main.cpp app/allocation.cpp)
set_source_files_properties(app/allocation.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O2)
target_link_libraries(dxrun PRIVATE dxrun_app CLI11::CLI11)
target_compile_options(dxrun PRIVATE -O0)
add_dependencies(dxrun dxrun_torch dxrun_onednn dxrun_onnx dxrun_onnxruntime)
