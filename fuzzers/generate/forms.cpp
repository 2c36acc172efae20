#include "fuzzers/generate/forms.h"

#include <array>

namespace stridefuzz::fuzzers {

bool Form::suits(const TensorInfo& subject, bool may_round) const {
  switch (needs) {
    case Needs::Dims: return subject.rank() >= 1;
    case Needs::Matrix: return subject.rank() >= 2;
    case Needs::AtMostMatrix: return subject.rank() <= 2;
    case Needs::Number: return subject.dtype != DType::Bool;
    case Needs::Discrete: return subject.dtype <= DType::Int64;
    case Needs::Rounding: return may_round;
    case Needs::Anything: break;
  }
  return true;
}

const std::vector<Form>& forms_of(Role role) {
  using enum Role;
  static const std::array all{view_forms(View), view_forms(Relayout), data_forms(Compute), data_forms(Write),
                              data_forms(Factory)};
  return all[static_cast<int>(role)];
}

}  // namespace stridefuzz::fuzzers
