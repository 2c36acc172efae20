# The program, and the CMake package for authors of passes. The build folder is such a package too.
set(headers ${PROJECT_SOURCE_DIR})
configure_file(cmake/stridefuzzConfig.cmake.in stridefuzzConfig.cmake @ONLY)
set(headers ../../../include/stridefuzz)
configure_file(cmake/stridefuzzConfig.cmake.in installed/stridefuzzConfig.cmake @ONLY)

set_target_properties(stridefuzz PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS stridefuzz DESTINATION bin)
install(FILES ${PROJECT_BINARY_DIR}/installed/stridefuzzConfig.cmake DESTINATION lib/cmake/stridefuzz)
install(FILES corpus/format/case.h corpus/format/dtype.h DESTINATION include/stridefuzz/corpus/format)
install(DIRECTORY engine/ir engine/passes engine/symbolic DESTINATION include/stridefuzz/engine
        FILES_MATCHING PATTERN *.h PATTERN plugin_coverage.cpp)
install(DIRECTORY examples DESTINATION share/stridefuzz)

if(STRIDEFUZZ_TESTS)
  set(stridefuzz_DIR ${PROJECT_BINARY_DIR})
  add_subdirectory(examples/engine-pass)
endif()
