# Runs at every build. Writes OUTPUT, only when it would change, with the commit and with hashes of
# the sources as they are on disk, so that uncommitted edits change a run's identity too.
function(hash_sources result)
  file(GLOB_RECURSE files RELATIVE ${SOURCE} ${ARGN})
  list(SORT files)
  set(hashes "${TOOLCHAIN}")
  foreach(name IN LISTS files)
    file(SHA256 ${SOURCE}/${name} hash)
    string(APPEND hashes " ${name} ${hash}")
  endforeach()
  string(SHA256 hash "${hashes}")
  set(${result} ${hash} PARENT_SCOPE)
endfunction()

hash_sources(SOURCE_HASH ${SOURCE}/CMakeLists.txt ${SOURCE}/src/*.cpp ${SOURCE}/src/*.hpp ${SOURCE}/src/*.def)
hash_sources(TRAINER_HASH ${SOURCE}/src/backend/*.cpp ${SOURCE}/src/backend/*.hpp
             ${SOURCE}/src/base/rng.cpp ${SOURCE}/src/base/vector-inl.hpp ${SOURCE}/src/study/trainer.cpp)
execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
                OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT COMMIT)
  set(COMMIT unknown)
endif()
configure_file(${SOURCE}/src/base/build.cpp.in ${OUTPUT} @ONLY)
