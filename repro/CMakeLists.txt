stridefuzz_library(repro COLD
  SOURCES
    translate/brief_repro.cpp translate/export_cpp.cpp translate/export_python.cpp translate/load.cpp translate/own_programs.cpp
    translate/project_corpus.cpp translate/script.cpp
    reduce/change.cpp reduce/complexity.cpp reduce/construct_steps.cpp reduce/input_steps.cpp reduce/operator_steps.cpp
    reduce/reduce.cpp reduce/removing_steps.cpp reduce/sequence.cpp reduce/surgery.cpp
    report/finding.cpp report/markdown.cpp report/summary.cpp report/summary_text.cpp report/title.cpp
    triage/bug_list.cpp triage/builtin_bugs.cpp triage/causes.cpp triage/keys.cpp triage/programs.cpp triage/queue.cpp triage/triage.cpp triage/trials.cpp
  USES stridefuzz_runner)
foreach(file repro/translate/cpp_runner.h oracle/eager/run_functionalized.h repro/report/templates/report.md)
  stridefuzz_embed(stridefuzz_repro ${file})
endforeach()
stridefuzz_embed_folder(stridefuzz_repro repro/translate/templates *.*)
stridefuzz_embed_folder(stridefuzz_repro corpus *.case *.py)

stridefuzz_test(repro
  SOURCES reduce/reduce_test.cpp triage/grouping_test.cpp triage/queue_test.cpp triage/triage_test.cpp
  USES stridefuzz_repro)
