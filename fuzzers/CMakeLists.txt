stridefuzz_library(generate
  SOURCES
    generate/aliasing_recipes.cpp generate/builder.cpp generate/custom_recipes.cpp generate/data_forms.cpp
    generate/preferred_recipes.cpp generate/forms.cpp generate/generate.cpp
    generate/gradient_recipes.cpp generate/harvested_recipe.cpp generate/helper_recipes.cpp generate/index_forms.cpp
    generate/inputs.cpp generate/layer_forms.cpp generate/layout.cpp generate/list_forms.cpp generate/mutate.cpp generate/operands.cpp
    generate/optimizer_recipes.cpp generate/policy.cpp generate/set_recipes.cpp generate/size_recipes.cpp
    generate/arithmetic.cpp generate/gpu_kernels.cpp generate/ingredients.cpp generate/near_misses.cpp generate/plain_calls.cpp generate/plain_inputs.cpp
    generate/plan.cpp generate/python_writer.cpp generate/special_values.cpp generate/storage_recipes.cpp
    generate/spare_calls.cpp generate/surroundings.cpp generate/view_forms.cpp
  USES stridefuzz_runner)

stridefuzz_library(campaign COLD
  SOURCES
    campaign/campaign.cpp campaign/corpus_folder.cpp campaign/feedback_loop.cpp
    campaign/replay.cpp campaign/selector.cpp campaign/sweep_loop.cpp campaign/worker.cpp
  USES stridefuzz_generate stridefuzz_repro)

stridefuzz_library(gate COLD
  SOURCES gate/enumerate.cpp gate/preferences.cpp gate/gate.cpp gate/pass_seeds.cpp gate/real_code.cpp gate/reports.cpp
    gate/proof_step.cpp gate/sarif.cpp gate/surround.cpp
  USES stridefuzz_campaign stridefuzz_sweep)

stridefuzz_library(sweep COLD
  SOURCES sweep/draft.cpp sweep/guess.cpp sweep/overload.cpp sweep/sweep.cpp
  USES stridefuzz_repro)

stridefuzz_library(watch COLD SOURCES watch/command.cpp watch/records.cpp watch/watch.cpp USES stridefuzz_repro)

stridefuzz_library(nightly COLD
  SOURCES
    nightly/drawing.cpp nightly/history.cpp nightly/marks.cpp nightly/night.cpp nightly/page.cpp nightly/report_model.cpp
    nightly/report.cpp nightly/cluster.cpp nightly/shard.cpp nightly/shard_wire.cpp nightly/state_folder.cpp
  USES stridefuzz_campaign)
stridefuzz_embed_folder(stridefuzz_nightly fuzzers/nightly/templates page.*)
foreach(file fuzzers/nightly/schema.sql scripts/ray_driver.py)
  stridefuzz_embed(stridefuzz_nightly ${file})
endforeach()
set(patterns "")
foreach(folder corpus engine fuzzers oracle repro support)
  list(APPEND patterns ${PROJECT_SOURCE_DIR}/${folder}/*.cpp ${PROJECT_SOURCE_DIR}/${folder}/*.h ${PROJECT_SOURCE_DIR}/${folder}/*.py)
endforeach()
file(GLOB_RECURSE sources ${patterns})
list(FILTER sources EXCLUDE REGEX "_test\\.cpp$|/(cli/testdata|python/tests|fuzzers/measure)/")
set(digest ${PROJECT_BINARY_DIR}/embedded/source_digest.inc)
add_custom_command(OUTPUT ${digest} DEPENDS ${sources} COMMENT "Hashing the sources" VERBATIM
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${digest} "-DSOURCES=${sources}" -P ${PROJECT_SOURCE_DIR}/support/SourceDigest.cmake)
add_custom_target(source_digest DEPENDS ${digest})
add_dependencies(headers source_digest)
# It changes with every edit, so it is compiled apart.
target_sources(stridefuzz_nightly PRIVATE nightly/build_name.cpp)
set_source_files_properties(nightly/build_name.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS ${digest})
add_dependencies(stridefuzz_nightly source_digest)
if(SQLITE_INCLUDE_DIR AND SQLITE_LIBRARY)
  target_sources(stridefuzz_nightly PRIVATE nightly/database.cpp)
  target_include_directories(stridefuzz_nightly SYSTEM PRIVATE ${SQLITE_INCLUDE_DIR})
  target_link_libraries(stridefuzz_nightly PRIVATE ${SQLITE_LIBRARY})
else()
  target_sources(stridefuzz_nightly PRIVATE nightly/without_sqlite.cpp)
endif()

add_executable(stridefuzz
  cli/command_line.cpp cli/command_table.cpp cli/flag_groups.cpp
  cli/check.cpp cli/gate.cpp cli/main.cpp cli/mark.cpp cli/nightly.cpp cli/progress.cpp cli/reduce.cpp
  cli/prove.cpp cli/search.cpp cli/sweep.cpp cli/targets.cpp cli/translate.cpp cli/triage.cpp cli/watch.cpp)
target_link_libraries(stridefuzz PRIVATE stridefuzz_gate stridefuzz_nightly stridefuzz_sweep stridefuzz_watch CLI11::CLI11)
target_link_options(stridefuzz PRIVATE "LINKER:--export-dynamic-symbol=*10stridefuzz*")  # For plugins.
target_compile_options(stridefuzz PRIVATE ${STRIDEFUZZ_COLD_LEVEL})
stridefuzz_use_headers(stridefuzz cold)
stridefuzz_compile_in_batches(stridefuzz)
target_compile_definitions(stridefuzz PRIVATE
  "STRIDEFUZZ_BUILT_WITH=\"PyTorch ${torch_version} by ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}${STRIDEFUZZ_PARTS}\"")
add_custom_command(TARGET stridefuzz PRE_LINK
  COMMAND ${CMAKE_COMMAND} -P cmake/CheckLayers.cmake WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(LIBFUZZER_LIBRARY)
  stridefuzz_library(hooks SOURCES campaign/libfuzzer/hooks.cpp USES stridefuzz_generate)
  target_sources(stridefuzz_campaign PRIVATE campaign/libfuzzer_loop.cpp)
  target_link_libraries(stridefuzz_campaign PUBLIC stridefuzz_hooks)

  foreach(target engine functionalize)
    add_executable(fuzz_${target} campaign/libfuzzer/fuzz_target.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE STRIDEFUZZ_TARGET="${target}")
    target_link_libraries(fuzz_${target} PRIVATE stridefuzz_hooks)
  endforeach()

  # The parser is built again with counters, which would only distract the other targets.
  stridefuzz_library(counted_parser COVERAGE SOURCES ../corpus/format/lex.cpp ../corpus/format/parse.cpp USES stridefuzz_format)
  add_executable(fuzz_parser campaign/libfuzzer/fuzz_parser.cpp)
  target_link_libraries(fuzz_parser PRIVATE stridefuzz_counted_parser)
else()
  target_sources(stridefuzz_campaign PRIVATE campaign/without_libfuzzer.cpp)
endif()

add_executable(peak_memory measure/peak_memory.cpp)
target_link_libraries(peak_memory PRIVATE stridefuzz_targets)
stridefuzz_use_headers(peak_memory torch)

stridefuzz_library(workloads TORCH COLD SOURCES measure/workloads.cpp USES stridefuzz_targets)
add_executable(kernel_costs measure/kernels.cpp)
add_executable(engine_times measure/engine_times.cpp)
foreach(program kernel_costs engine_times)
  target_link_libraries(${program} PRIVATE stridefuzz_workloads)
  stridefuzz_use_headers(${program} torch)
endforeach()

add_library(bad_access MODULE measure/bad_access.cpp)
target_include_directories(bad_access PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(bad_access PROPERTIES PREFIX "")

add_executable(speed measure/campaign_speed.cpp measure/engine_speed.cpp measure/speed.cpp)
target_link_libraries(speed PRIVATE stridefuzz_campaign)
stridefuzz_use_headers(speed torch)
stridefuzz_embed(speed fuzzers/measure/plain_loop.py)

add_executable(hunts measure/hunts.cpp)
target_link_libraries(hunts PRIVATE stridefuzz_support)
stridefuzz_use_headers(hunts standard)

stridefuzz_library(faults COLD
  SOURCES measure/faults/autograd_faults.cpp measure/faults/fault.cpp measure/faults/forward_faults.cpp
  USES stridefuzz_campaign)
add_executable(planted_faults measure/planted_faults.cpp)
target_link_libraries(planted_faults PRIVATE stridefuzz_faults)
stridefuzz_use_headers(planted_faults standard)

stridefuzz_test(faults SOURCES measure/faults/faults_test.cpp USES stridefuzz_faults)
stridefuzz_test(properties
  SOURCES generate/properties/cases_test.cpp generate/properties/derivatives_test.cpp generate/properties/operators_test.cpp
    generate/properties/plan_test.cpp generate/properties/symbolic_test.cpp generate/properties/tolerance_test.cpp
  USES stridefuzz_generate stridefuzz_repro rapidcheck)
stridefuzz_test(campaign
  SOURCES campaign/campaign_test.cpp campaign/new_target_test.cpp campaign/schedule_test.cpp
  USES stridefuzz_campaign)
set(command_tests
  causes commands compilers corpus docs evidence gate generation hosts locations marks nightly programs proofs real_compiler release safety
  sweep torch triage triton verdicts watch)
foreach(name IN LISTS command_tests)
  stridefuzz_test(${name} SOURCES cli/${name}_test.cpp USES stridefuzz_format)
endforeach()
# The sanitizers' build has no tests, and needs it to show that they are watching.
add_library(bad_pass MODULE EXCLUDE_FROM_ALL cli/testdata/bad_pass.cpp)
target_include_directories(bad_pass PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(bad_pass PRIVATE -O0)
set_target_properties(bad_pass PROPERTIES PREFIX "")
if(STRIDEFUZZ_TESTS)
  set_tests_properties(programs evidence PROPERTIES COST 3)  # The longest start first.
  set_tests_properties(
    compilers corpus docs gate generation locations nightly real_compiler torch triton verdicts watch PROPERTIES COST 2)
  set_tests_properties(campaign causes commands hosts properties safety PROPERTIES COST 1)

  add_library(test_operators MODULE cli/testdata/operators.cpp)
  target_link_libraries(test_operators PRIVATE LibTorch)
  target_compile_options(test_operators PRIVATE -O0)
  set_target_properties(test_operators PROPERTIES PREFIX "")
  add_library(rare_faults MODULE cli/testdata/rare_faults.cpp)
  target_include_directories(rare_faults PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(rare_faults PRIVATE -O0)
  set_target_properties(rare_faults PROPERTIES PREFIX "")
  add_library(old_driver MODULE cli/testdata/old_driver.cpp)
  set_target_properties(old_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY old_driver OUTPUT_NAME cuda SUFFIX .so.1)
  set_target_properties(bad_pass PROPERTIES EXCLUDE_FROM_ALL OFF)

  if(CUDA_INCLUDE_DIR)
    # It calls HostModule in the program that loads it.
    add_library(stand_in SHARED measure/stand_in/driver.cpp measure/stand_in/eager.cpp measure/stand_in/libtorch.cpp)
    target_include_directories(stand_in SYSTEM PRIVATE ${CUDA_INCLUDE_DIR} ${NVRTC_INCLUDE_DIR})
    target_include_directories(stand_in PRIVATE ${PROJECT_SOURCE_DIR})
    target_link_libraries(stand_in PRIVATE LibTorch)
    target_compile_options(stand_in PRIVATE -O0)
    target_link_options(stand_in PRIVATE LINKER:-z,nodelete)
    set_target_properties(stand_in PROPERTIES LIBRARY_OUTPUT_DIRECTORY stand_in OUTPUT_NAME cuda SUFFIX .so.1)
    add_custom_command(TARGET stand_in POST_BUILD
      COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 stand_in/libtorch_cuda.so)
    target_sources(engine_times PRIVATE $<TARGET_OBJECTS:stridefuzz_backends>)
    target_link_options(engine_times PRIVATE "LINKER:--export-dynamic-symbol=*10HostModule*")
    stridefuzz_test(gpu SOURCES measure/gpu_test.cpp USES stridefuzz_workloads stand_in)
    set_tests_properties(gpu PROPERTIES ENVIRONMENT STRIDEFUZZ_NVRTC=libcuda.so.1)
  endif()

  cmake_path(GET Python3_EXECUTABLE PARENT_PATH python_folder)
  cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH torch_libraries)
  list(TRANSFORM command_tests REPLACE "(.+)" "cli/\\1_test.cpp")
  set_source_files_properties(${command_tests}
    PROPERTIES COMPILE_DEFINITIONS "STRIDEFUZZ_LIBRARIES=\"${CMAKE_CURRENT_BINARY_DIR}\";\
STRIDEFUZZ_CXX=\"${CMAKE_CXX_COMPILER}\";STRIDEFUZZ_TOOLS=\"${CMAKE_RUNTIME_OUTPUT_DIRECTORY}:${python_folder}\";STRIDEFUZZ_LINK_LIBTORCH=\"\
${CMAKE_CXX_COMPILER} -std=c++20 repro.cpp -I${TORCH_INCLUDE_DIR} -I${TORCH_INCLUDE_DIR}/torch/csrc/api/include \
-L${torch_libraries} -Wl,-rpath,${torch_libraries} -ltorch_cpu -lc10\"")
endif()
