find_package(Python3 REQUIRED COMPONENTS Interpreter)

# LibTorch is found by its files: TorchConfig.cmake would demand a CUDA toolkit for a CUDA wheel,
# and only the CPU library is used.
execute_process(
  COMMAND ${Python3_EXECUTABLE} -c
          "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
  OUTPUT_VARIABLE torch_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_path(TORCH_INCLUDE_DIR ATen/ATen.h HINTS ${torch_package}/include REQUIRED)
find_library(TORCH_CPU_LIBRARY torch_cpu HINTS ${torch_package}/lib REQUIRED)
find_library(TORCH_C10_LIBRARY c10 HINTS ${torch_package}/lib REQUIRED)
add_library(LibTorch INTERFACE IMPORTED)
target_include_directories(LibTorch INTERFACE ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
target_link_libraries(LibTorch INTERFACE ${TORCH_CPU_LIBRARY} ${TORCH_C10_LIBRARY})

# stridefuzz_header_only(PACKAGE VERSION TARGET HEADER [DEFINITION]) takes the package where CMake
# knows it, and else its headers alone. A PyTorch wheel has those of fmt.
function(stridefuzz_header_only package version target header)
  find_package(${package} ${version} QUIET GLOBAL)
  if(${package}_FOUND)
    return()
  endif()
  find_path(${package}_INCLUDE_DIR ${header} HINTS ${TORCH_INCLUDE_DIR} REQUIRED)
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_include_directories(${target} INTERFACE ${${package}_INCLUDE_DIR})
  target_compile_definitions(${target} INTERFACE ${ARGN})
endfunction()

stridefuzz_header_only(fmt 10 fmt::fmt fmt/base.h FMT_HEADER_ONLY)
stridefuzz_header_only(CLI11 2 CLI11::CLI11 CLI/CLI.hpp)
stridefuzz_header_only(nlohmann_json 3.11 nlohmann_json::nlohmann_json nlohmann/json.hpp)

# Only CUDA's headers are needed to build. NVRTC and the driver are loaded when first used.
set(cuda_suffixes targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include include)
find_path(CUDA_INCLUDE_DIR nvrtc.h HINTS ${CMAKE_PREFIX_PATH} PATHS /usr/local/cuda PATH_SUFFIXES ${cuda_suffixes})
find_library(NVRTC_LIBRARY nvrtc HINTS ${CUDA_INCLUDE_DIR}/../lib ${CUDA_INCLUDE_DIR}/../lib64)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  execute_process(
    COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.fuzzer_no_main-${CMAKE_SYSTEM_PROCESSOR}.a
    OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(EXISTS "${libfuzzer}")
    set(LIBFUZZER_LIBRARY ${libfuzzer})
  endif()
endif()

# Only `nightly` needs it, and a GPU host may not have it.
find_path(SQLITE_INCLUDE_DIR sqlite3.h)
find_library(SQLITE_LIBRARY sqlite3)

# A case is thousands of small allocations. The sanitizers bring their own allocator.
find_library(TCMALLOC_LIBRARY tcmalloc_minimal)
add_library(Allocator INTERFACE IMPORTED)
if(TCMALLOC_LIBRARY AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  target_link_libraries(Allocator INTERFACE ${TCMALLOC_LIBRARY})
endif()

if(STRIDEFUZZ_TESTS)
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
  enable_testing()
endif()
