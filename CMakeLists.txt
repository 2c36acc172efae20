cmake_minimum_required(VERSION 3.25)
file(STRINGS support/version.h version REGEX kVersion)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(stridefuzz VERSION ${version} LANGUAGES CXX)

if(SKBUILD AND NOT SKBUILD_PROJECT_VERSION STREQUAL version)
  message(FATAL_ERROR "pyproject.toml and support/version.h have different versions")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")  # It would only build more slowly.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(STRIDEFUZZ_TESTS "Build the tests, which need GoogleTest and RapidCheck" OFF)
option(STRIDEFUZZ_FETCH "Fetch the header-only libraries that the system lacks" ON)
option(STRIDEFUZZ_UNITY "Compile files in batches: a first build is much quicker, and one after a small edit slower" ON)
set(STRIDEFUZZ_COLD_LEVEL -O1 CACHE STRING "How to optimize the code that runs once for each command or finding")

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(support)
add_subdirectory(corpus)
add_subdirectory(engine)
add_subdirectory(oracle)
add_subdirectory(repro)
add_subdirectory(fuzzers)

include(cmake/Package.cmake)
