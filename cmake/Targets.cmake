add_library(stridefuzz_options INTERFACE)
target_include_directories(stridefuzz_options INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(stridefuzz_options INTERFACE fmt::fmt)
target_compile_options(stridefuzz_options INTERFACE -Wall -Wextra -Wno-missing-field-initializers)

# stridefuzz_library(NAME [COVERAGE] SOURCES ... [USES ...]) defines stridefuzz_NAME.
# COVERAGE adds the edge counters that guide libFuzzer. Comparisons are not traced: they would
# feed addresses into the search, and one seed would no longer give the same cases.
function(stridefuzz_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "COVERAGE" "" "SOURCES;USES")
  add_library(stridefuzz_${name} STATIC ${arg_SOURCES})
  target_link_libraries(stridefuzz_${name} PUBLIC stridefuzz_options ${arg_USES})
  if(arg_COVERAGE AND LIBFUZZER_LIBRARY)
    target_compile_options(stridefuzz_${name} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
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
  target_link_libraries(${name}_test PRIVATE ${arg_USES} GTest::gtest_main)
  target_compile_options(${name}_test PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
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

# stridefuzz_embed_python(TARGET FOLDER) makes "FOLDER/modules.inc": a {name, source} for each module.
function(stridefuzz_embed_python target folder)
  file(GLOB modules RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.py)
  foreach(module IN LISTS modules)
    stridefuzz_embed(${target} ${module})
    cmake_path(GET module STEM name)
    string(APPEND entries "{\"${name}\",\n#include \"${module}.inc\"\n},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/embedded/${folder}/modules.inc CONTENT "@entries@" @ONLY)
endfunction()
