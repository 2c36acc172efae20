stridefuzz_library(reference TORCH
  SOURCES
    eager/autocast.cpp eager/builtins.cpp eager/bytes.cpp eager/configure.cpp eager/construct_rules.cpp
    eager/devices.cpp eager/elements.cpp eager/frame.cpp eager/helper_run.cpp eager/initial_data.cpp
    eager/libraries.cpp eager/operators.cpp eager/proxy.cpp eager/schema.cpp eager/tensors.cpp
    validity/eager_bugs.cpp validity/error_analysis.cpp validity/error_bounds.cpp validity/exactness.cpp validity/families.cpp
    validity/features.cpp validity/layout_exposure.cpp validity/marks.cpp validity/overflows.cpp validity/reach.cpp
    validity/round_trips.cpp validity/zero_signs.cpp
    validity/hazards.cpp validity/margins.cpp validity/precise_run.cpp validity/rehearsal.cpp validity/rounding.cpp validity/validity.cpp
    observe/distances.cpp observe/gradients.cpp observe/observe.cpp observe/snapshot.cpp
  USES stridefuzz_format)

stridefuzz_library(checks
  SOURCES
    checks/checks.cpp checks/evidence.cpp checks/metadata.cpp checks/omissions.cpp checks/picture.cpp checks/refusals.cpp
    checks/relations.cpp checks/values.cpp
  USES stridefuzz_reference)

stridefuzz_library(signature SOURCES signature/signature.cpp signature/traits.cpp USES stridefuzz_checks)

stridefuzz_library(printer COLD
  SOURCES printer/block_writer.cpp printer/construct_spelling.cpp printer/kernel_spelling.cpp printer/printer.cpp
    printer/spelling.cpp
  USES stridefuzz_reference)
stridefuzz_embed_folder(stridefuzz_printer oracle/printer/templates *.py *.txt)

stridefuzz_library(client COLD
  SOURCES
    client/tolerances.cpp client/client.cpp client/fork_server.cpp client/library.cpp client/program_check.cpp
    client/readings.cpp client/worker.cpp
  USES stridefuzz_checks stridefuzz_printer)
stridefuzz_embed_folder(stridefuzz_client oracle/python/stridefuzz *.py)
set_source_files_properties(client/fork_server.cpp PROPERTIES COMPILE_DEFINITIONS
  "STRIDEFUZZ_PYTHON=\"${Python3_EXECUTABLE}\";STRIDEFUZZ_BUILD_CXX=\"${CMAKE_CXX_COMPILER}\"")

# The only part of the oracle that links the engine.
stridefuzz_library(targets TORCH COLD
  SOURCES
    schema/forms.cpp schema/memory.cpp schema/trial.cpp
    targets/adapter_target.cpp targets/gpu_reference.cpp targets/python_target.cpp targets/self_description.cpp
    targets/engine_gate.cpp targets/engine_proofs.cpp targets/engine_target.cpp targets/functionalize_target.cpp targets/gate.cpp
    targets/options.cpp targets/registry.cpp targets/schema_target.cpp targets/target.cpp
    targets/torch_script.cpp targets/torch_target.cpp
  USES stridefuzz_client stridefuzz_engine stridefuzz_prover)
stridefuzz_embed_folder(stridefuzz_targets oracle/targets/templates *.py)

stridefuzz_library(runner COLD
  SOURCES runner/eager_run.cpp runner/harvest.cpp runner/importer.cpp runner/proving.cpp runner/runner.cpp
    runner/screening.cpp runner/supervised.cpp runner/wire.cpp
  USES stridefuzz_signature stridefuzz_targets)

stridefuzz_test(oracle SOURCES validity/eager_bugs_test.cpp validity/marks_test.cpp validity/rounding_test.cpp validity/validity_test.cpp checks/checks_test.cpp USES stridefuzz_checks)
stridefuzz_test(runner SOURCES runner/runner_test.cpp USES stridefuzz_runner)

if(STRIDEFUZZ_TESTS)
  # pytest is among the test packages, which scripts/test fetches.
  add_test(NAME python_package WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    COMMAND sh -c "PYTHONPATH=$STRIDEFUZZ_TEST_PACKAGES:$STRIDEFUZZ_TEST_TRITON exec \"$0\" -B -m pytest -q oracle/python/tests" ${Python3_EXECUTABLE})
endif()
