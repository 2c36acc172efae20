#pragma once

#include <map>
#include <string>

#include "oracle/observe/observation.h"

namespace stridefuzz::repro {

/// The elements that an exported program must not compare, under the names that it prints:
/// "call 1, input 0", "call 1, output 0" and "call 1, storage of input 0".
inline std::map<std::string, Ints> undefined_elements(const oracle::Run& run) {
  std::map<std::string, Ints> found;
  for (std::size_t call = 0; call < run.size(); ++call) {
    const auto add = [&](const std::string& what, const oracle::Elements& elements) {
      for (std::int64_t i = 0; i < std::ssize(elements.undefined); ++i) {
        if (elements.undefined[i]) found["call " + std::to_string(call + 1) + ", " + what].push_back(i);
      }
    };
    const oracle::Observation& seen = run[call];
    const std::size_t inputs = seen.inputs.size();
    const auto handle_name = [&](std::size_t i) {
      return i < inputs ? "input " + std::to_string(i) : "output " + std::to_string(i - inputs);
    };
    for (std::size_t i = 0; i < seen.handles(); ++i) add(handle_name(i), seen.tensors[i].values);
    for (std::size_t i = 0; i < seen.at_end.size(); ++i)
      add(handle_name(i) + " at the end", seen.at_end[i].values);
    for (std::size_t i = 0; i < inputs; ++i)
      add("storage of input " + std::to_string(i), seen.inputs[-1 - seen.inputs[i].storage_on_entry].storage);
  }
  return found;
}

}  // namespace stridefuzz::repro
