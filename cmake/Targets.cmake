add_library(stridefuzz_options INTERFACE)
target_include_directories(stridefuzz_options INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(stridefuzz_options INTERFACE fmt::fmt Allocator)
target_compile_options(stridefuzz_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers)
# g++ 12 says those of its own std::string.
target_compile_options(stridefuzz_options INTERFACE "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-stringop-overflow>")

# Parsing headers would be most of the build, so each set of them is parsed once.
# Clang rejects a set that was built at another level of optimization, so OPTIONS gives that of its users.
function(stridefuzz_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS;USES")
  if(CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/headers.cpp CONTENT "")
  add_library(${name}_headers OBJECT ${PROJECT_BINARY_DIR}/headers.cpp)
  target_link_libraries(${name}_headers PRIVATE stridefuzz_options ${arg_USES})
  target_compile_options(${name}_headers PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")  # For ccache.
  target_compile_options(${name}_headers PRIVATE ${arg_OPTIONS})
  target_precompile_headers(${name}_headers PRIVATE ${arg_HEADERS})
  add_dependencies(headers ${name}_headers)
endfunction()

function(stridefuzz_use_headers target name)
  if(TARGET ${name}_headers)
    target_precompile_headers(${target} REUSE_FROM ${name}_headers)
  endif()
endfunction()

add_custom_target(headers)
set(standard_headers
  <algorithm> <bitset> <complex> <deque> <filesystem> <fstream> <functional> <map> <numeric> <optional> <ranges>
  <set> <span> <unordered_map> <unordered_set> <variant> <fmt/ranges.h> <nlohmann/json.hpp>)
stridefuzz_headers(standard HEADERS ${standard_headers})
stridefuzz_headers(cold OPTIONS ${STRIDEFUZZ_COLD_LEVEL} HEADERS ${standard_headers})
stridefuzz_headers(torch USES LibTorch
  HEADERS ${standard_headers} <ATen/core/dispatch/Dispatcher.h> <torch/csrc/autograd/function.h>)
if(STRIDEFUZZ_TESTS)
  stridefuzz_headers(testing OPTIONS -O0 USES GTest::gmock HEADERS ${standard_headers} <gmock/gmock.h>)
endif()

# Most of the rest is templates that every file instantiates again, so a part's files are compiled in batches.
# Two of them must not have one name for different things.
function(stridefuzz_compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${STRIDEFUZZ_UNITY} UNITY_BUILD_BATCH_SIZE 14)
endfunction()

# stridefuzz_library(NAME [COVERAGE] [TORCH] [COLD] SOURCES ... [USES ...]) defines stridefuzz_NAME.
# TORCH says that it includes LibTorch, and COLD that its speed matters less than the time to build it.
# COVERAGE adds the edge counters that guide libFuzzer. Comparisons are not traced: they would
# feed addresses into the search, and one seed would no longer give the same cases.
function(stridefuzz_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COVERAGE;TORCH;COLD" "" "SOURCES;USES")
  add_library(stridefuzz_${name} STATIC ${arg_SOURCES})
  target_link_libraries(stridefuzz_${name} PUBLIC stridefuzz_options ${arg_USES})
  stridefuzz_compile_in_batches(stridefuzz_${name})
  if(arg_TORCH)
    target_link_libraries(stridefuzz_${name} PUBLIC LibTorch)
    stridefuzz_use_headers(stridefuzz_${name} torch)
    target_compile_options(stridefuzz_${name} PRIVATE $<$<BOOL:${arg_COLD}>:-O1>)
  elseif(arg_COLD)
    stridefuzz_use_headers(stridefuzz_${name} cold)
    target_compile_options(stridefuzz_${name} PRIVATE ${STRIDEFUZZ_COLD_LEVEL})
  else()
    stridefuzz_use_headers(stridefuzz_${name} standard)
  endif()
  if(arg_COVERAGE AND LIBFUZZER_LIBRARY)
    target_compile_options(stridefuzz_${name} PRIVATE -fsanitize-coverage=inline-8bit-counters)
    target_link_libraries(stridefuzz_${name} INTERFACE ${LIBFUZZER_LIBRARY} pthread)
  endif()
endfunction()

# stridefuzz_test(NAME SOURCES ... USES ...) defines the GoogleTest program NAME_test.
function(stridefuzz_test name)
  if(NOT STRIDEFUZZ_TESTS)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gmock_main)
  target_compile_options(${name}_test PRIVATE -O0)
  stridefuzz_use_headers(${name}_test testing)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=300")
endfunction()

# stridefuzz_embed(TARGET FILE) lets TARGET's sources `#include "FILE.inc"` as a string literal.
# FILE is named from the root of the project.
function(stridefuzz_embed target file)
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${file}.inc
       CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()

# stridefuzz_embed_folder(TARGET FOLDER PATTERN...) makes "FOLDER/files.inc": a {path, text} for each such file below it.
function(stridefuzz_embed_folder target folder)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/${folder}/ OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE files RELATIVE ${PROJECT_SOURCE_DIR}/${folder} ${patterns})
  foreach(file IN LISTS files)
    # A new file changes its folder. A glob with CONFIGURE_DEPENDS would leave Ninja never quite done.
    cmake_path(GET file PARENT_PATH parent)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/${parent})
    stridefuzz_embed(${target} ${folder}/${file})
    string(APPEND entries "{\"${file}\",\n#include \"${folder}/${file}.inc\"\n},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${folder}/files.inc CONTENT "@entries@" @ONLY)
endfunction()
