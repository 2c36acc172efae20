find_package(Python3 REQUIRED COMPONENTS Interpreter)

# LibTorch is found by its files: TorchConfig.cmake would demand a CUDA toolkit for a CUDA wheel,
# and only the CPU library is used.
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE torch_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT torch_package)
  message(FATAL_ERROR "${Python3_EXECUTABLE} has no PyTorch. Install it first, and give pip --no-build-isolation.")
endif()
find_path(TORCH_INCLUDE_DIR ATen/ATen.h HINTS ${torch_package}/include REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu HINTS ${torch_package}/lib REQUIRED)
find_library(TORCH_C10_LIBRARY c10 HINTS ${torch_package}/lib REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${torch_package}/version.py)
file(STRINGS ${torch_package}/version.py torch_version REGEX "^__version__")
string(REGEX REPLACE "^[^'\"]*['\"]([^'\"]*).*" "\\1" torch_version "${torch_version}")
if(torch_version VERSION_LESS 2.11)
  message(FATAL_ERROR "The build needs PyTorch 2.11 or later, not ${torch_version}. `--python` can then test any from 2.0 on.")
endif()
add_library(LibTorch INTERFACE IMPORTED)
target_include_directories(LibTorch INTERFACE ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
target_link_libraries(LibTorch INTERFACE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})

# stridefuzz_header_only(PACKAGE VERSION HEADER PROJECT TAG [DEFINITION]) defines PACKAGE::PACKAGE. It takes the
# package where CMake knows it, else its headers alone, and else fetches them.
function(stridefuzz_header_only package version header project tag)
  find_package(${package} ${version} QUIET GLOBAL)
  if(${package}_FOUND)
    return()
  endif()
  find_path(${package}_INCLUDE_DIR ${header} HINTS ${TORCH_INCLUDE_DIR})
  set(folder ${${package}_INCLUDE_DIR})
  if(NOT folder AND NOT STRIDEFUZZ_FETCH)
    message(FATAL_ERROR "There is no ${header}. For a host without network, run `scripts/gpu prepare` before you copy the checkout.")
  elseif(NOT folder)
    message(WARNING "Fetching ${package} ${tag}, since the system has no ${header}. docs/install.md names its package.")
    include(FetchContent)
    # That folder has no CMakeLists.txt, so nothing of the project is built or installed.
    FetchContent_Declare(${package} GIT_REPOSITORY https://github.com/${project} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR include)
    FetchContent_MakeAvailable(${package})
    string(TOLOWER ${package} name)
    set(folder ${${name}_SOURCE_DIR}/include)
  endif()
  add_library(${package}::${package} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${package}::${package} INTERFACE ${folder})
  target_compile_definitions(${package}::${package} INTERFACE ${ARGN})
endfunction()

# A wheel's fmt hides the system's from each file that includes LibTorch, so all files take the wheel's.
if(EXISTS ${torch_package}/include/fmt/format.h)
  add_library(fmt::fmt INTERFACE IMPORTED GLOBAL)
  target_include_directories(fmt::fmt INTERFACE ${torch_package}/include)
  target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
else()
  stridefuzz_header_only(fmt 10 fmt/base.h fmtlib/fmt 12.1.0 FMT_HEADER_ONLY)
endif()
stridefuzz_header_only(CLI11 2 CLI/CLI.hpp CLIUtils/CLI11 v2.5.0)
stridefuzz_header_only(nlohmann_json 3.11 nlohmann/json.hpp nlohmann/json v3.12.0)

# Only CUDA's headers are needed to build. NVRTC and the driver are loaded when first used.
set(cuda_suffixes targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include include)
# A wheel has NVRTC under its versioned name alone, and perhaps not beside cuda.h.
file(GLOB cuda_wheels ${torch_package}/../nvidia/cu[0-9]* ${torch_package}/../nvidia/cuda_*)
find_path(CUDA_INCLUDE_DIR cuda.h HINTS ${CMAKE_PREFIX_PATH} PATHS /usr/local/cuda ${cuda_wheels} PATH_SUFFIXES ${cuda_suffixes})
find_path(NVRTC_INCLUDE_DIR nvrtc.h HINTS ${CUDA_INCLUDE_DIR} PATHS ${cuda_wheels} PATH_SUFFIXES include)
find_library(NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 NAMES_PER_DIR
             HINTS ${NVRTC_INCLUDE_DIR}/.. PATHS ${cuda_wheels} PATH_SUFFIXES lib lib64)
if(NOT NVRTC_INCLUDE_DIR)
  set(CUDA_INCLUDE_DIR "")
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # The architecture is in the name of the file, or else in that of its folder.
  foreach(name fuzzer_no_main fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR})
    execute_process(
      COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.${name}.a
      OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(EXISTS "${libfuzzer}")
      set(LIBFUZZER_LIBRARY ${libfuzzer})
    endif()
  endforeach()
endif()

# Only `nightly` needs it, and a GPU host may not have it.
find_path(SQLITE_INCLUDE_DIR sqlite3.h)
find_library(SQLITE_LIBRARY sqlite3)

# Only proofs need it. Its wheel has the headers too.
find_path(Z3_INCLUDE_DIR z3++.h HINTS ${torch_package}/../z3/include)
find_library(Z3_LIBRARY z3 HINTS ${torch_package}/../z3/lib)

# A case is thousands of small allocations. The sanitizers bring their own allocator.
find_library(TCMALLOC_LIBRARY tcmalloc_minimal)
add_library(Allocator INTERFACE IMPORTED)
if(TCMALLOC_LIBRARY AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  target_link_libraries(Allocator INTERFACE ${TCMALLOC_LIBRARY})
endif()

set(STRIDEFUZZ_PARTS "")
foreach(part "libFuzzer;${LIBFUZZER_LIBRARY}" "CUDA;${CUDA_INCLUDE_DIR}" "SQLite;${SQLITE_INCLUDE_DIR}" "Z3;${Z3_INCLUDE_DIR}")
  list(POP_FRONT part name)
  if(part)
    string(APPEND STRIDEFUZZ_PARTS ", with ${name}")
  else()
    string(APPEND STRIDEFUZZ_PARTS ", without ${name}")
  endif()
endforeach()

if(STRIDEFUZZ_TESTS)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
  enable_testing()
endif()
