# ONNX Runtime's library comes from its makers' wheel, since conda-forge's is too old for the files
# that `onnx` writes. The wheel has no headers, but older ones drive a newer library.
# The program opens its own copy of the library, in lib/dxrun/.
find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h REQUIRED PATH_SUFFIXES onnxruntime onnxruntime/core/session)
set(DXRUN_ONNXRUNTIME ${Python_SITEARCH}/onnxruntime CACHE PATH
    "The folder of the Python package onnxruntime, or one that holds lib/libonnxruntime.so")

file(GLOB libraries ${DXRUN_ONNXRUNTIME}/capi/libonnxruntime.so.* ${DXRUN_ONNXRUNTIME}/lib/libonnxruntime.so)
if(NOT libraries)
  message(FATAL_ERROR "DXRUN_ONNXRUNTIME is ${DXRUN_ONNXRUNTIME}, which holds no libonnxruntime. "
                      "Run `pip install onnxruntime`, or name the folder of that package")
endif()
list(GET libraries 0 library)
file(REAL_PATH ${library} library)
configure_file(${library} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dxrun/libonnxruntime.so COPYONLY)

install(PROGRAMS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dxrun/libonnxruntime.so DESTINATION lib/dxrun)
install(FILES ${DXRUN_ONNXRUNTIME}/LICENSE ${DXRUN_ONNXRUNTIME}/ThirdPartyNotices.txt
        DESTINATION share/dxrun/onnxruntime OPTIONAL)
