# An installation finds its own files relative to its programs, so it can be moved.
install(TARGETS dxrun RUNTIME DESTINATION bin)
install(TARGETS dxrun_torch dxrun_onednn dxrun_onnx dxrun_onnxruntime LIBRARY DESTINATION lib)
# The build tree has the same RPATH. CMake would otherwise pad it with empty entries, each of which
# means the working folder.
set_target_properties(dxrun dxrun_torch dxrun_onednn dxrun_onnx dxrun_onnxruntime PROPERTIES
  INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
install(DIRECTORY configs experiments cluster DESTINATION share/dxrun USE_SOURCE_PERMISSIONS)
install(DIRECTORY analysis/dxreport python/dxrun DESTINATION share/dxrun/python PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs DESTINATION share/dxrun)
install(FILES README.md CHANGELOG.md LICENSE environment.yml scripts/mpi-defaults
        DESTINATION share/dxrun)
file(GLOB record CONFIGURE_DEPENDS results/*.md results/*.png)
install(FILES ${record} DESTINATION share/dxrun/results)

cmake_path(GET MPIEXEC_EXECUTABLE PARENT_PATH DXRUN_MPI_FOLDER)
configure_file(packaging/dxreport.in dxreport @ONLY)
configure_file(packaging/activate.in activate @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/dxreport DESTINATION bin)
install(FILES ${PROJECT_BINARY_DIR}/activate DESTINATION share/dxrun)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME dxrun-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
