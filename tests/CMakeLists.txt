find_package(Catch2 3 CONFIG REQUIRED)
add_compile_options($<$<CONFIG:Release>:-O0>)  # the time goes into the libraries, not the tests

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests support.cpp backend/random_models.cpp ${sources} ../docs/examples/climb.cpp ../docs/examples/rises.cpp)
target_include_directories(unit_tests PRIVATE .)
target_link_libraries(unit_tests PRIVATE dxrun_app HighFive::HighFive Catch2::Catch2WithMain)

add_executable(failing_job engine/failing_job.cpp support.cpp)
target_include_directories(failing_job PRIVATE .)
target_link_libraries(failing_job PRIVATE dxrun_app)

add_executable(model_probe model/probe.cpp)
target_link_libraries(model_probe PRIVATE dxrun_experiment)

add_library(paced_clock MODULE benchmarks/paced_clock.cpp)
target_link_libraries(paced_clock PRIVATE MPI::MPI_CXX ${CMAKE_DL_LIBS})

add_custom_target(tests DEPENDS dxrun unit_tests failing_job model_probe paced_clock)
# Two halves of about equal length, which run side by side.
add_test(NAME unit COMMAND unit_tests --rng-seed 1 ~[slow] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
foreach(half even odd)
  add_test(NAME unit_slow_${half} COMMAND unit_tests --rng-seed 1 [slow][${half}] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(unit_slow_${half} PROPERTIES COST 1)  # The longest tests start first.
endforeach()
set_tests_properties(unit unit_slow_even unit_slow_odd PROPERTIES ENVIRONMENT "OMPI_MCA_pml=ob1;OMPI_MCA_btl=self,sm")
