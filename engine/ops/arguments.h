#pragma once

#include <complex>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "corpus/format/case.h"
#include "engine/trace/strides.h"
#include "engine/trace/tracer.h"

namespace stridefuzz::engine {

/// An argument or a result. The accessors throw Error when it is of another type.
struct Value {
  using List = std::vector<Value>;
  std::variant<std::monostate, bool, SymInt, double, std::complex<double>, std::string, TensorId, List> held;

  bool is_none() const { return held.index() == 0; }
  bool is_tensor() const { return std::holds_alternative<TensorId>(held); }
  TensorId tensor() const;
  /// TensorId::None for a number.
  TensorId tensor_or_none() const { return is_tensor() ? tensor() : TensorId::None; }
  SymInt integer() const;
  SymInt integer_or(SymInt fallback) const { return is_none() ? fallback : integer(); }
  double real() const;
  bool flag() const;
  const List& list() const;
  Shape shape() const;
  DType dtype_or(DType fallback) const;
  MemoryFormat format_or(MemoryFormat fallback) const;

  /// A dim counted from either end. A tensor of rank 0 takes dims 0 and -1.
  int dim(int rank) const;
  std::vector<int> dims(int rank) const;

  /// The dtype that a number has by itself: bool, int64, or the default float or complex.
  DType number_dtype() const;
  /// A number, repeated to fill `shape`.
  Array number(Emitter& emit, DType dtype, const Shape& shape) const;
};

using Values = std::vector<Value>;

Value list_of(const Shape& integers);
Value dtype_value(DType dtype);

Value evaluate_argument(const Expr& expr, const std::function<Value(Var)>& variable);

struct Parameter {
  std::string name;
  std::optional<Value> fallback;
};

/// The arguments of one call, by the names in the operator's signature.
class Arguments {
 public:
  Arguments(const std::vector<Parameter>& parameters, const Statement& statement,
            const std::function<Value(Var)>& variable);

  /// For one operator that calls another. Those that are left out have their defaults.
  Arguments(const std::vector<Parameter>& parameters, Values values);

  /// The arguments for item `index` of a `_foreach_` operator's lists.
  Arguments item(std::size_t index) const;

  const Value& operator[](std::string_view name) const;
  const Value* find(std::string_view name) const;
  /// None where the operator has no such parameter.
  Value optional(std::string_view name) const { return find(name) != nullptr ? *find(name) : Value(); }
  const Values& values() const { return values_; }
  TensorId self() const { return (*this)["self"].tensor(); }

 private:
  const std::vector<Parameter>* parameters_;
  Values values_;
};

}  // namespace stridefuzz::engine
