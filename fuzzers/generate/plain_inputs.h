#pragma once

#include <span>

#include "fuzzers/generate/layout.h"

namespace stridefuzz::fuzzers {

/// Two arguments with sizes above 1 and distinct values. Each oddity is an ingredient of its own.
struct PlainInputs {
  enum class Aliasing : std::uint8_t {
    None,
    OneObject,
    Alias,
    Detached,
    Transpose,
    Row,
    Overlapping,
    Interleaved,
    Halves
  };
  enum class History : std::uint8_t { None, Leaf, NonLeaf };

  std::int64_t rows = 3;
  std::int64_t columns = 3;
  DType dtype = DType::Float32;
  Layout layout = Layout::Contiguous;  // Of the first, unless they alias.
  Aliasing aliasing = Aliasing::None;
  History first = History::None;  // And of the second, if they alias.
  History second = History::None;

  Block call() const;
};

struct InputOddity {
  std::string_view name;
  void (*give)(PlainInputs&);
  bool tests_a_guard = false;  // It is also worth having in only one of two calls.
};

std::span<const InputOddity> input_oddities();

}  // namespace stridefuzz::fuzzers
