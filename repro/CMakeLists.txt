stridefuzz_library(repro COLD
  SOURCES
    causes.cpp complexity.cpp export_cpp.cpp export_python.cpp export_schema.cpp finding.cpp import.cpp
    input_steps.cpp load.cpp
    operator_steps.cpp reduce.cpp removing_steps.cpp replay.cpp stages.cpp summary.cpp surgery.cpp traits.cpp
    triage.cpp
  USES stridefuzz_targets)
stridefuzz_embed(stridefuzz_repro repro/cpp_runner.h)
stridefuzz_embed(stridefuzz_repro oracle/targets/run_functionalized.h)
