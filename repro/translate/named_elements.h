#pragma once

#include <fmt/format.h>

#include <map>
#include <string>

#include "oracle/observe/observation.h"

namespace stridefuzz::repro {

/// Eager's values, under the names that an exported program prints, such as "call 1, storage of input 0".
inline std::map<std::string, const oracle::Elements*> named_elements(const oracle::Run& run) {
  std::map<std::string, const oracle::Elements*> named;
  for (std::size_t call = 0; call < run.size(); ++call) {
    const auto add = [&](const std::string& what, const oracle::Elements& elements) {
      named.emplace(fmt::format("call {}, {}", call + 1, what), &elements);
    };
    const oracle::Observation& seen = run[call];
    const std::size_t inputs = seen.inputs.size();
    const auto handle_name = [&](std::size_t i) {
      return i < inputs ? fmt::format("input {}", i) : fmt::format("output {}", i - inputs);
    };
    for (std::size_t i = 0; i < seen.handles(); ++i) add(handle_name(i), seen.tensors[i].values);
    for (std::size_t i = 0; i < seen.at_end.size(); ++i)
      add(handle_name(i) + " at the end", seen.at_end[i].values);
    for (std::size_t i = 0; i < seen.extras.size(); ++i)
      add(fmt::format("result {} of after", i), seen.extras[i].values);
    for (std::size_t i = 0; i < inputs; ++i)
      add(fmt::format("storage of input {}", i), seen.inputs[-1 - seen.inputs[i].storage_on_entry].storage);
    for (const auto& [list, when] :
         {std::pair{&seen.gradients, ""}, {&seen.gradients_by_after, " by after"}}) {
      for (const oracle::Gradient& gradient : *list) {
        if (gradient.values) add("gradient of " + gradient.leaf + when, *gradient.values);
      }
    }
  }
  return named;
}

/// The elements that an exported program must not compare.
inline std::map<std::string, Ints> undefined_elements(const oracle::Run& run) {
  std::map<std::string, Ints> found;
  for (const auto& [name, elements] : named_elements(run)) {
    for (std::size_t i = 0; i < elements->size(); ++i) {
      if (!elements->has_a_right_value(i)) found[name].push_back(static_cast<std::int64_t>(i));
    }
  }
  return found;
}

}  // namespace stridefuzz::repro
