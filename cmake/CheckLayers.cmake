# cmake -P CheckLayers.cmake, in the root of the project: fails if a file includes what its folder may not.
cmake_minimum_required(VERSION 3.25)

# Each folder may include from itself and from those before it.
set(layers
  support corpus
  engine/symbolic engine/ir engine/ops engine/analysis engine/functionalize engine/autograd engine/passes
  engine/codegen engine/runtime
  oracle/reference oracle/observe oracle/checks oracle/targets
  repro
  fuzzers/generate fuzzers/libfuzzer fuzzers/campaign fuzzers/sweep fuzzers/gate fuzzers/nightly fuzzers/cli
  fuzzers/faults fuzzers/properties fuzzers/bench)
set(may_use_libtorch "^(engine/runtime|oracle|repro/cpp_runner.h|fuzzers/(bench|properties|cli/testdata))")

set(earlier "")
foreach(layer IN LISTS layers)
  list(APPEND earlier ${layer})
  # The reference and the checks share no meaning with the engine.
  set(allowed ${earlier})
  if(layer MATCHES "^oracle/(reference|observe|checks)")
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
  endforeach()
endforeach()
