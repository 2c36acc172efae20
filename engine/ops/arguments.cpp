#include "engine/ops/arguments.h"

#include <algorithm>

#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

template <typename T>
const T& as(const Value& value, std::string_view what) {
  if (const T* held = std::get_if<T>(&value.held)) return *held;
  throw Error("expected {}", what);
}

Value arithmetic(Expr::Kind kind, const Value& left, const Value& right) {
  if (!std::holds_alternative<SymInt>(left.held) || !std::holds_alternative<SymInt>(right.held)) {
    throw Refusal("the engine does arithmetic on integers only");
  }
  const SymInt a = left.integer();
  const SymInt b = right.integer();
  switch (kind) {
    case Expr::Kind::Add: return {a + b};
    case Expr::Kind::Subtract: return {a - b};
    case Expr::Kind::Multiply: return {a * b};
    case Expr::Kind::FloorDivide: return {a / b};
    case Expr::Kind::Modulo: return {a % b};
    case Expr::Kind::Min: return {min(a, b)};
    default: return {max(a, b)};
  }
}

}  // namespace

TensorId Value::tensor() const { return as<TensorId>(*this, "a tensor"); }
const Value::List& Value::list() const { return as<List>(*this, "a list"); }
bool Value::flag() const { return !is_none() && integer() != 0; }

SymInt Value::integer() const {
  if (const bool* truth = std::get_if<bool>(&held)) return *truth ? 1 : 0;
  return as<SymInt>(*this, "an integer");
}

double Value::real() const {
  if (const double* number = std::get_if<double>(&held)) return *number;
  return static_cast<double>(integer().specialized());
}

Shape Value::shape() const {
  if (!std::holds_alternative<List>(held)) return {integer()};
  Shape sizes;
  sizes.reserve(list().size());
  for (const Value& item : list()) sizes.push_back(item.integer());
  return sizes;
}

DType Value::dtype_or(DType fallback) const {
  if (is_none()) return fallback;
  if (const std::optional<DType> dtype = dtype_named(as<std::string>(*this, "a dtype"))) return *dtype;
  throw Error("expected a dtype");
}

MemoryFormat Value::format_or(MemoryFormat fallback) const {
  if (is_none()) return fallback;
  const auto& word = as<std::string>(*this, "a memory format");
  if (word.starts_with("channels_last")) return MemoryFormat::ChannelsLast;
  return word == "preserve_format" ? MemoryFormat::Preserve : MemoryFormat::Contiguous;
}

int Value::dim(int rank) const {
  rank = std::max(rank, 1);
  const std::int64_t given = integer().specialized();
  if (given < -rank || given >= rank) throw Error("dim {} is out of range", given);
  return static_cast<int>(given < 0 ? given + rank : given);
}

std::vector<int> Value::dims(int rank) const {
  std::vector<int> result;
  for (const SymInt given : shape()) result.push_back(Value{given}.dim(rank));
  return result;
}

DType Value::number_dtype() const {
  if (std::holds_alternative<std::complex<double>>(held)) return DType::Complex64;
  if (std::holds_alternative<double>(held)) return DType::Float32;
  return std::holds_alternative<bool>(held) ? DType::Bool : DType::Int64;
}

Array Value::number(Emitter& emit, DType dtype, const Shape& shape) const {
  if (const auto* given = std::get_if<std::complex<double>>(&held)) {
    const auto part = [&](double value) { return Value{value}.number(emit, DType::Float64, shape); };
    return make_complex(part(given->real()), part(given->imag())).to(dtype);
  }
  if (const double* given = std::get_if<double>(&held))
    return emit.constant(Number::of_real(*given), DType::Float64, dtype, shape);
  const SymInt given = integer();
  return given.is_constant() ? emit.constant({given.hint()}, DType::Int64, dtype, shape)
                             : emit.integer(given, shape).to(dtype);
}

Value list_of(const Shape& integers) {
  Value::List items;
  for (const SymInt item : integers) items.push_back({item});
  return {std::move(items)};
}

Value dtype_value(DType dtype) { return {std::string(format_as(dtype))}; }

Value evaluate_argument(const Expr& expr, const std::function<Value(Var)>& variable) {
  switch (expr.kind) {
    case Expr::Kind::None: return {};
    case Expr::Kind::Bool: return {expr.integer != 0};
    case Expr::Kind::Int: return {SymInt(expr.integer)};
    case Expr::Kind::Float: return {expr.real};
    case Expr::Kind::String:
    case Expr::Kind::Word: return {expr.text};
    case Expr::Kind::Variable: return variable(expr.var());

    default: break;
  }
  Value::List items;
  items.reserve(expr.items.size());
  for (const Expr& item : expr.items) items.push_back(evaluate_argument(item, variable));
  if (expr.kind == Expr::Kind::Complex) return {std::complex(items[0].real(), items[1].real())};
  return expr.kind == Expr::Kind::List ? Value{std::move(items)} : arithmetic(expr.kind, items[0], items[1]);
}

Arguments::Arguments(const std::vector<Parameter>& parameters, const Statement& statement,
                     const std::function<Value(Var)>& variable)
    : parameters_(&parameters) {
  std::size_t used = 0;
  values_.reserve(parameters.size());
  for (const auto& [name, fallback] : parameters) {
    const std::size_t position = values_.size();
    if (const Expr* given = position < statement.arguments.size() ? &statement.arguments[position]
                                                                  : statement.keyword(name)) {
      values_.push_back(evaluate_argument(*given, variable));
      ++used;
    } else if (fallback) {
      values_.push_back(*fallback);
    } else {
      throw Error("argument '{}' is missing", name);
    }
  }
  if (used != statement.arguments.size() + statement.keywords.size()) {
    throw Refusal("the engine does not know one of the arguments of {}", statement.op);
  }
}

Arguments::Arguments(const std::vector<Parameter>& parameters, Values values)
    : parameters_(&parameters), values_(std::move(values)) {
  while (values_.size() < parameters.size()) values_.push_back(parameters[values_.size()].fallback.value());
}

Arguments Arguments::item(std::size_t index) const {
  Values items;
  for (const Value& value : values_)
    items.push_back(std::holds_alternative<Value::List>(value.held) ? value.list().at(index) : value);
  return {*parameters_, std::move(items)};
}

const Value* Arguments::find(std::string_view name) const {
  const auto parameter = std::ranges::find(*parameters_, name, &Parameter::name);
  return parameter == parameters_->end() ? nullptr : &values_[parameter - parameters_->begin()];
}

const Value& Arguments::operator[](std::string_view name) const {
  if (const Value* value = find(name)) return *value;
  throw Error("the signature has no '{}'", name);
}

}  // namespace stridefuzz::engine
