# Runs at every build. Writes OUTPUT, only when it would change, with the commit and with hashes of
# the sources as they are on disk, so that uncommitted edits change a run's identity too.
function(hash_sources result)
  foreach(pattern IN LISTS ARGN)
    file(GLOB_RECURSE found RELATIVE ${SOURCE} ${pattern})
    if(NOT found)
      message(FATAL_ERROR "Nothing matches ${pattern}, so edits to it would not change a cache key")
    endif()
    list(APPEND files ${found})
  endforeach()
  list(SORT files)
  set(hashes "${TOOLCHAIN}")
  foreach(name IN LISTS files)
    file(SHA256 ${SOURCE}/${name} hash)
    string(APPEND hashes " ${name} ${hash}")
  endforeach()
  string(SHA256 hash "${hashes}")
  set(${result} ${hash} PARENT_SCOPE)
endfunction()

hash_sources(SOURCE_HASH ${SOURCE}/CMakeLists.txt ${SOURCE}/src/*.cpp ${SOURCE}/src/*.hpp ${SOURCE}/src/*.def
             ${SOURCE}/python/dxrun/plug_in.py ${SOURCE}/python/dxrun/worker/*.py)
hash_sources(TRAINER_HASH ${SOURCE}/src/backend/*.cpp ${SOURCE}/src/backend/*.hpp
             ${SOURCE}/src/base/rng.cpp ${SOURCE}/src/base/vector-inl.hpp ${SOURCE}/src/experiment/trainer.cpp)
execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
                OUTPUT_VARIABLE COMMIT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT COMMIT)
  set(COMMIT unknown)
endif()
configure_file(${SOURCE}/src/base/build.cpp.in ${OUTPUT} @ONLY)
