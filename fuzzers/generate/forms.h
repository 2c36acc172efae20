#pragma once

#include "fuzzers/generate/builder.h"

namespace stridefuzz::fuzzers {

/// What a form asks of its subject.
enum class Needs : std::uint8_t {
  Anything,
  Dims,
  Matrix,
  AtMostMatrix,
  Number,
  Discrete,
  Real,
  Complex,
  Small,
  Floating,
  Rounding,
  RealRounding
};

/// One way to call one operator on a subject. Adding an operator to the generators is one of these.
struct Form {
  struct Call {
    std::vector<Expr> arguments;
    std::vector<Keyword> keywords;
  };

  std::string op;
  double weight;
  Call (*call)(ProgramBuilder&, Var subject);
  Needs needs = Needs::Anything;

  bool suits(const TensorInfo& subject, bool may_round) const;
};

const std::vector<Form>& forms_of(Role role);

// One for each file of forms.
std::vector<Form> view_forms(Role role);
std::vector<Form> data_forms(Role role);
std::vector<Form> index_forms(Role role);
std::vector<Form> layer_forms(Role role);
std::vector<Form> list_forms(Role role);

/// For an operator that takes nothing else.
inline Form::Call alone(ProgramBuilder& /*b*/, Var x) { return {{x}}; }

}  // namespace stridefuzz::fuzzers
