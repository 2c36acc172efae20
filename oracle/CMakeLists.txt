stridefuzz_library(reference TORCH
  SOURCES
    reference/builtins.cpp reference/configure.cpp reference/elements.cpp reference/frame.cpp
    reference/hazards.cpp reference/initial_data.cpp reference/libraries.cpp reference/operators.cpp
    reference/precise_run.cpp reference/rehearsal.cpp reference/rounding.cpp reference/schema.cpp reference/tensors.cpp reference/validity.cpp
    observe/gradients.cpp observe/observe.cpp observe/snapshot.cpp
  USES stridefuzz_format)

stridefuzz_library(checks
  SOURCES checks/checks.cpp checks/metadata.cpp checks/picture.cpp checks/relations.cpp checks/values.cpp
  USES stridefuzz_reference)

# The only part of the oracle that links the engine.
stridefuzz_library(targets TORCH COLD
  SOURCES
    targets/engine_target.cpp targets/functionalize_target.cpp targets/gate_target.cpp
    targets/python_program.cpp targets/python_spelling.cpp targets/python_worker.cpp targets/refusals.cpp targets/sandbox.cpp
    targets/schema_forms.cpp targets/schema_memory.cpp targets/schema_target.cpp targets/schema_trial.cpp
    targets/target.cpp targets/torch_target.cpp targets/wire.cpp
  USES stridefuzz_checks stridefuzz_engine)
stridefuzz_embed_folder(stridefuzz_targets oracle/targets/worker *.py)
set_source_files_properties(targets/python_worker.cpp PROPERTIES COMPILE_DEFINITIONS
  "STRIDEFUZZ_PYTHON=\"${Python3_EXECUTABLE}\";STRIDEFUZZ_BUILD_CXX=\"${CMAKE_CXX_COMPILER}\"")

stridefuzz_test(oracle SOURCES reference/reference_test.cpp checks/checks_test.cpp USES stridefuzz_checks)
stridefuzz_test(engine SOURCES targets/engine_test.cpp USES stridefuzz_targets)
