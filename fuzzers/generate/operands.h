#pragma once

#include "fuzzers/generate/builder.h"

// Arguments that are likely to suit a given tensor in every call.
namespace stridefuzz::fuzzers {

inline Expr operator+(Expr a, Expr b) { return Expr::binary(Expr::Kind::Add, std::move(a), std::move(b)); }
/// These fold constants, so that a case says 2 and not 3 - 1.
Expr minus(Expr a, std::int64_t b);
Expr halved(Expr a);
Expr times(Expr a, Expr b);

/// From 0 up. `signed_dim` may count from the end.
int any_dim(ProgramBuilder& b, Var x);
int signed_dim(ProgramBuilder& b, Var x, int dim);
Expr some_dims(ProgramBuilder& b, Var x);
std::int64_t any_index(ProgramBuilder& b, Var x, int dim);
DType any_dtype(ProgramBuilder& b);

/// Small and dyadic, so that nothing rounds.
Expr number_for(ProgramBuilder& b, Var x);
/// A tensor that broadcasts to `x`. It is made if none is live.
Var operand_for(ProgramBuilder& b, Var x);
Var mask_for(ProgramBuilder& b, Var x);
/// A tensor of the dtype of `x` on another storage.
Var stranger_to(ProgramBuilder& b, Var x);
/// A tensor whose elements can be written, if need be a fresh copy.
Var writable(ProgramBuilder& b);

/// Other sizes for as many elements as `x` has.
Expr regrouped_sizes(ProgramBuilder& b, Var x);
/// The arguments of as_strided, after `x` itself, for elements that are mostly those of `x`.
std::vector<Expr> strided_window(ProgramBuilder& b, Var x);

}  // namespace stridefuzz::fuzzers
