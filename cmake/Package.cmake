# The program, and the CMake package for authors of passes. The build folder is such a package too.
set(headers ${PROJECT_SOURCE_DIR})
configure_file(cmake/stridefuzzConfig.cmake.in stridefuzzConfig.cmake @ONLY)
set(headers ../../../include/stridefuzz)
configure_file(cmake/stridefuzzConfig.cmake.in installed/stridefuzzConfig.cmake @ONLY)
file(WRITE ${PROJECT_BINARY_DIR}/installed/pytorch "${torch_version}\n${torch_package}\n")

# A wheel gets the same tree, in the prefix of the Python that installs it.
set(root "")
if(SKBUILD)
  set(root ${SKBUILD_DATA_DIR}/)
endif()

# Otherwise CMake pads the build's RPATH with an empty entry, which names the current folder.
set_target_properties(stridefuzz PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
# The link path leaves out what lies inside the project, as a virtual environment often does.
foreach(library IN ITEMS ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY} ${SQLITE_LIBRARY} ${TCMALLOC_LIBRARY})
  cmake_path(GET library PARENT_PATH folder)
  cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${folder}" is_among_the_sources)
  cmake_path(IS_PREFIX PROJECT_BINARY_DIR "${folder}" is_in_the_build)
  if(is_among_the_sources OR is_in_the_build)
    set_property(TARGET stridefuzz APPEND PROPERTY INSTALL_RPATH ${folder})
  endif()
endforeach()
# Then LD_LIBRARY_PATH cannot put another LibTorch in the place of ours.
target_link_options(stridefuzz PRIVATE LINKER:--disable-new-dtags)
install(TARGETS stridefuzz DESTINATION ${root}libexec/stridefuzz)
install(FILES ${PROJECT_BINARY_DIR}/installed/pytorch DESTINATION ${root}libexec/stridefuzz)
install(PROGRAMS scripts/launcher.sh DESTINATION ${root}bin RENAME stridefuzz)
install(FILES ${PROJECT_BINARY_DIR}/installed/stridefuzzConfig.cmake DESTINATION ${root}lib/cmake/stridefuzz)
install(FILES corpus/format/case.h corpus/format/dtype.h DESTINATION ${root}include/stridefuzz/corpus/format)
install(DIRECTORY engine/ir engine/passes engine/symbolic DESTINATION ${root}include/stridefuzz/engine
        FILES_MATCHING PATTERN *.h PATTERN plugin_coverage.cpp)
install(DIRECTORY examples corpus/compilers corpus/python corpus/pytorch DESTINATION ${root}share/stridefuzz)
install(FILES scripts/ray_driver.py DESTINATION ${root}share/stridefuzz)

if(STRIDEFUZZ_TESTS)
  set(stridefuzz_DIR ${PROJECT_BINARY_DIR})
  add_subdirectory(examples/engine-pass)
endif()
