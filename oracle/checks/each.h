#pragma once

#include "oracle/checks/checks.h"

// The checks themselves. docs/oracle.md says what each one means.
namespace stridefuzz::oracle::checks {

// values.cpp
bool agree(const Elements& want, const Elements& got, std::size_t index);
bool agree(const PlainValue& want, const PlainValue& got, const TensorTolerance& tensor_tolerance);
Difference values(const Sides& sides);
Difference input_storages(const Sides& sides);
Difference base_values(const Sides& sides);
Difference later_values(const Sides& sides);
Difference state(const Sides& sides);
Difference gradients(const Sides& sides);
Difference gradient_presence(const Sides& sides);
Difference backward_stops(const Sides& sides);

// metadata.cpp
Difference dtypes(const Sides& sides);
Difference sizes(const Sides& sides);
Difference requires_grad(const Sides& sides);
Difference is_leaf(const Sides& sides);
Difference version_moves(const Sides& sides);
Difference version_stays(const Sides& sides);
Difference versions(const Sides& sides);
Difference input_layouts(const Sides& sides);
Difference significant_strides(const Sides& sides);
Difference layouts(const Sides& sides);

// relations.cpp
Difference shared_storage(const Sides& sides);
Difference write_through(const Sides& sides);
Difference returned_inputs(const Sides& sides);
Difference output_identity(const Sides& sides);
Difference input_bases(const Sides& sides);
Difference common_bases(const Sides& sides);
Difference bases(const Sides& sides);
Difference shared_counters(const Sides& sides);

inline std::string_view only_in(bool eager) {
  return eager ? "in eager, but not on the target" : "on the target, but not in eager";
}

/// The first difference that `at(place, eager, target)` finds among the places in [from, to) that both sides
/// have.
template <typename At>
Difference first_among(const Sides& sides, std::size_t from, std::size_t to, const At& at) {
  for (std::size_t place = from; place < to; ++place) {
    const TensorObservation& eager = sides.eager.tensors[place];
    const TensorObservation& target = sides.target.tensors[place];
    if (!eager.present || !target.present) continue;
    if (Difference difference = at(place, eager, target)) return difference;
  }
  return std::nullopt;
}

}  // namespace stridefuzz::oracle::checks
