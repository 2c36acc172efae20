# cmake -P CheckLayers.cmake, in the root of the project: fails if a file includes what its folder may not,
# tests which target it has, says by itself that something agreed, or in repro/ runs a program by itself.
cmake_minimum_required(VERSION 3.25)

# Each folder may include from itself and from those before it.
set(layers
  support corpus
  engine/symbolic engine/ir engine/trace engine/ops engine/analysis engine/functionalize engine/autograd
  engine/passes engine/codegen engine/driver engine/prove engine/runtime
  oracle/eager oracle/validity oracle/observe oracle/checks oracle/signature oracle/schema oracle/printer oracle/client
  oracle/targets oracle/runner
  repro/translate repro/reduce repro/report repro/triage
  fuzzers/generate fuzzers/campaign fuzzers/sweep fuzzers/gate fuzzers/nightly fuzzers/watch fuzzers/cli fuzzers/measure)
set(may_use_libtorch
  "^(engine/runtime|oracle|repro/translate/cpp_runner.h|fuzzers/(measure|generate/properties|cli/testdata))")

# A folder that is missing above would escape the check.
list(JOIN layers "|" any_layer)
file(GLOB_RECURSE unplaced RELATIVE ${CMAKE_SOURCE_DIR} engine/*.cpp oracle/*.cpp repro/*.cpp fuzzers/*.cpp)
list(FILTER unplaced EXCLUDE REGEX "^(${any_layer})/|_test.cpp$")
if(unplaced)
  message(SEND_ERROR "These are in no layer: ${unplaced}")
endif()

set(earlier "")
foreach(layer IN LISTS layers)
  list(APPEND earlier ${layer})
  # The reference and the checks share no meaning with the engine.
  set(allowed ${earlier})
  if(layer MATCHES "^oracle/(eager|validity|observe|checks|signature|schema|printer|client)")
    list(FILTER allowed EXCLUDE REGEX "^engine")
  endif()
  list(JOIN allowed "|" allowed)
  file(GLOB_RECURSE files RELATIVE ${CMAKE_SOURCE_DIR} ${layer}/*.cpp ${layer}/*.h)
  list(FILTER files EXCLUDE REGEX "_test.cpp$")
  foreach(file IN LISTS files)
    file(STRINGS ${file} lines REGEX "^#include [\"<].*\\.h[\">]")
    foreach(line IN LISTS lines)
      if(line MATCHES "\"" AND NOT line MATCHES "\"(${allowed})/")
        message(SEND_ERROR "${file} reaches across the layers: ${line}")
      elseif(line MATCHES "<(ATen|c10|torch)/" AND NOT file MATCHES "${may_use_libtorch}")
        message(SEND_ERROR "${file} may not use LibTorch: ${line}")
      endif()
    endforeach()
    file(STRINGS ${file} lines REGEX "Status::Agreed|using enum (oracle::)?Status")
    if(lines AND NOT file MATCHES "^(oracle/checks/(evidence.cpp|verdict.h)|repro/report/summary.h)$")
      message(SEND_ERROR "Only decided() may say that something agreed, and ${file} has: ${lines}")
    endif()
    file(STRINGS ${file} lines REGEX "observe_(untried|reference|traits|without)|Rehearsal|PlainRun|PythonWorker")
    if(lines AND layer MATCHES "^repro/")
      message(SEND_ERROR "${file} runs a program without the runner: ${lines}")
    endif()
    file(STRINGS ${file} lines REGEX "[!=]= \"(engine|functionalize|schema|torch:)|_with\\(\"(engine|torch:)")
    if(lines AND NOT layer STREQUAL "oracle/targets")
      message(SEND_ERROR "${file} tests a target's name, and should ask its description: ${lines}")
    endif()
  endforeach()
endforeach()
