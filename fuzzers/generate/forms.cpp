#include "fuzzers/generate/forms.h"

#include <algorithm>
#include <array>

namespace stridefuzz::fuzzers {

bool Form::suits(const TensorInfo& subject, bool may_round) const {
  switch (needs) {
    case Needs::Dims: return subject.rank() >= 1;
    case Needs::Matrix: return subject.rank() >= 2;
    case Needs::AtMostMatrix: return subject.rank() <= 2;
    case Needs::Number: return subject.dtype != DType::Bool;
    case Needs::Discrete: return subject.dtype <= DType::Int64;
    case Needs::Real: return !is_complex(subject.dtype);
    case Needs::Complex: return is_complex(subject.dtype);
    case Needs::Small: return subject.elements() <= 40;
    case Needs::Floating: return is_floating(subject.dtype);
    case Needs::RealRounding: return may_round && is_floating(subject.dtype);
    case Needs::Rounding: return may_round;
    case Needs::Anything: break;
  }
  return true;
}

const std::vector<Form>& forms_of(Role role) {
  static const std::vector<std::vector<Form>> all = [] {
    std::vector<std::vector<Form>> by_role;
    for (const Role each : {Role::View, Role::Relayout, Role::Compute, Role::Write, Role::Factory}) {
      std::vector<Form>& forms = by_role.emplace_back();
      for (const auto file : {view_forms, data_forms, index_forms, layer_forms, list_forms})
        std::ranges::move(file(each), std::back_inserter(forms));
    }
    return by_role;
  }();
  return all[static_cast<int>(role)];
}

}  // namespace stridefuzz::fuzzers
