stridefuzz_library(generate
  SOURCES
    generate/aliasing_recipes.cpp generate/builder.cpp generate/data_forms.cpp generate/forms.cpp
    generate/generate.cpp generate/gradient_recipes.cpp generate/inputs.cpp generate/mutate.cpp
    generate/operands.cpp generate/optimizer_recipes.cpp generate/policy.cpp generate/set_recipes.cpp
    generate/size_recipes.cpp generate/view_forms.cpp
  USES stridefuzz_targets)

stridefuzz_library(campaign
  SOURCES campaign/campaign.cpp campaign/feedback_loop.cpp campaign/selector.cpp campaign/worker.cpp
  USES stridefuzz_generate stridefuzz_repro)

add_executable(stridefuzz cli/check.cpp cli/main.cpp cli/search.cpp cli/translate.cpp)
target_link_libraries(stridefuzz PRIVATE stridefuzz_campaign CLI11::CLI11)
set_source_files_properties(cli/main.cpp PROPERTIES
  COMPILE_DEFINITIONS "STRIDEFUZZ_VERSION=\"${PROJECT_VERSION}\"" COMPILE_OPTIONS -O0)
set_source_files_properties(cli/search.cpp PROPERTIES
  COMPILE_DEFINITIONS "STRIDEFUZZ_SEEDS=\"${PROJECT_SOURCE_DIR}/corpus/seeds\"")

if(LIBFUZZER_LIBRARY)
  stridefuzz_library(hooks SOURCES libfuzzer/hooks.cpp USES stridefuzz_generate)
  target_sources(stridefuzz_campaign PRIVATE campaign/libfuzzer_loop.cpp)
  target_link_libraries(stridefuzz_campaign PUBLIC stridefuzz_hooks)

  foreach(target engine functionalize)
    add_executable(fuzz_${target} libfuzzer/fuzz_target.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE STRIDEFUZZ_TARGET="${target}")
    target_link_libraries(fuzz_${target} PRIVATE stridefuzz_hooks)
  endforeach()

  # The parser is built again with counters, which would only distract the other targets.
  stridefuzz_library(counted_parser COVERAGE SOURCES ../corpus/format/lex.cpp ../corpus/format/parse.cpp USES stridefuzz_format)
  add_executable(fuzz_parser libfuzzer/fuzz_parser.cpp)
  target_link_libraries(fuzz_parser PRIVATE stridefuzz_counted_parser)
else()
  target_sources(stridefuzz_campaign PRIVATE campaign/without_libfuzzer.cpp)
endif()
