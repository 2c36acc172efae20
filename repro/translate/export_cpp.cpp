#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "corpus/format/constructs.h"
#include "corpus/format/print.h"
#include "oracle/eager/initial_data.h"
#include "oracle/eager/schema.h"
#include "repro/translate/export.h"
#include "repro/translate/named_elements.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

using oracle::Schema;
using Type = Schema::Type;

constexpr std::string_view kRunner =
#include "repro/translate/cpp_runner.h.inc"
    ;
constexpr std::string_view kRunFunctionalized =
#include "oracle/eager/run_functionalized.h.inc"
    ;

std::string word(const std::string& name) {
  constexpr std::array<std::string_view, kDTypeCount> kDTypes{
      "Bool", "Byte",     "Char",  "Short",  "Int",          "Long",
      "Half", "BFloat16", "Float", "Double", "ComplexFloat", "ComplexDouble"};
  if (const std::optional<DType> dtype = dtype_named(name))
    return fmt::format("at::k{}", kDTypes[static_cast<int>(*dtype)]);
  static const std::map<std::string, std::string> others{
      {"contiguous_format", "at::MemoryFormat::Contiguous"},
      {"preserve_format", "at::MemoryFormat::Preserve"},
      {"channels_last", "at::MemoryFormat::ChannelsLast"},
      {"channels_last_3d", "at::MemoryFormat::ChannelsLast3d"},
      {"strided", "at::kStrided"},
      {"cpu", "at::Device(at::kCPU)"}};
  return others.at(name);
}

/// Variables are named by their numbers, so that no name in a case can become code.
class BlockWriter {
 public:
  explicit BlockWriter(const Block& block) : block_(block), is_tensor_(block.names.size(), true) {}

  std::string body() {
    for (std::size_t i = 0; i < block_.parameters; ++i)
      text_ += fmt::format("  at::Tensor v{0} = inputs[{0}];\n", i);
    for (const Statement& statement : block_.statements) write(statement);
    return fmt::format("{}  return {{{}}};\n", text_, names_of(block_.returns));
  }

 private:
  static std::string names_of(const std::vector<Var>& vars) {
    std::vector<std::string> names;
    names.reserve(vars.size());
    for (const Var var : vars) names.push_back(fmt::format("v{}", index_of(var)));
    return fmt::to_string(fmt::join(names, ", "));
  }

  static std::string value(const Expr& expr) {
    const auto call = [&](std::string_view pattern) {
      return fmt::format(fmt::runtime(pattern), value(expr.items[0]), value(expr.items[1]));
    };
    switch (expr.kind) {
      case Expr::Kind::Bool: return expr.integer != 0 ? "true" : "false";
      case Expr::Kind::Int: return expr.integer == INT64_MIN ? "INT64_MIN" : std::to_string(expr.integer);
      case Expr::Kind::Float:
        return std::isfinite(expr.real) ? print_float(expr.real)
               : std::isnan(expr.real)  ? "NAN"
               : expr.real > 0          ? "INFINITY"
                                        : "-INFINITY";
      case Expr::Kind::String: return quoted_literal(expr.text);
      case Expr::Kind::Word: return word(expr.text);
      case Expr::Kind::Variable: return names_of({expr.var()});
      case Expr::Kind::Complex: return call("c10::complex<double>({}, {})");
      case Expr::Kind::Add: return call("({} + {})");
      case Expr::Kind::Subtract: return call("({} - {})");
      case Expr::Kind::Multiply: return call("({} * {})");
      case Expr::Kind::FloorDivide: return call("floor_divide({}, {})");
      case Expr::Kind::Modulo: return call("modulo({}, {})");
      case Expr::Kind::Min: return call("std::min<std::int64_t>({}, {})");
      case Expr::Kind::Max: return call("std::max<std::int64_t>({}, {})");
      default: return "std::nullopt";
    }
  }

  std::string item(Type type, const Expr& expr) const {
    const bool is_tensor = expr.kind == Expr::Kind::Variable && is_tensor_[index_of(expr.var())];
    if (type == Type::Tensor && !is_tensor && expr.kind != Expr::Kind::None)
      return fmt::format("at::native::wrapped_scalar_tensor({})", value(expr));
    return type == Type::Storage ? value(expr) + ".storage()" : value(expr);
  }

  std::string argument(const Schema::Slot& slot, const Expr& expr) const {
    if (!slot.list || expr.kind == Expr::Kind::None) return item(slot.type, expr);
    std::vector<std::string> items;
    for (const Expr& each : expr.kind == Expr::Kind::List ? expr.items : std::vector(slot.fixed_length, expr))
      items.push_back(item(slot.type, each));
    const std::string list = fmt::to_string(fmt::join(items, ", "));
    if (slot.type == Type::Tensor)
      return slot.optional_items ? "c10::List<std::optional<at::Tensor>>({" + list + "})"
                                 : "at::TensorList(Tensors{" + list + "})";
    if (slot.type == Type::Int) return (slot.symbolic ? "SymInts{" : "Ints{") + list + "}";
    return slot.type == Type::Scalar ? "std::vector<at::Scalar>{" + list + "}" : "{" + list + "}";
  }

  std::string tensor_literal(const std::vector<const Expr*>& given) {
    const auto is_given = [&](std::size_t i) {
      return given[i] != nullptr && given[i]->kind != Expr::Kind::None;
    };
    const auto constant = [](const Expr& expr) {
      if (expr.kind > Expr::Kind::Int) throw InputError("in C++, the layout of a `tensor` must be constant");
      return expr.integer;
    };
    const auto number = [&](std::size_t i) {
      return is_given(i) ? std::optional(constant(*given[i])) : std::nullopt;
    };
    const auto list = [&](std::size_t i) {
      Ints numbers;
      for (const Expr& each : given[i]->items) numbers.push_back(constant(each));
      return numbers;
    };
    const oracle::TensorLiteral literal(list(1), is_given(3) ? std::optional(list(3)) : std::nullopt,
                                        number(4).value_or(0), number(5));
    const std::int64_t start = number(6).value_or(oracle::default_start(tensors_made_));
    ++tensors_made_;
    std::string flat = fmt::format("at::arange({}, {}){}", start, start + literal.storage,
                                   given[0]->text == "bool" ? ".fmod(3)" : "");
    if (is_given(2) && literal.storage > 0) {
      std::vector<std::string> elements;
      for (const Expr& each : given[2]->items)
        elements.push_back(fmt::format("at::scalar_tensor({}, {})", value(each), value(*given[0])));
      flat = fmt::format("at::stack(Tensors{{{}}})", fmt::join(elements, ", "));
    }
    return fmt::format("laid_out({}, {}, {{{}}}, {{{}}}, {}){}", flat, value(*given[0]),
                       fmt::join(literal.sizes, ", "), fmt::join(literal.strides, ", "), literal.offset,
                       number(7).value_or(0) != 0 ? ".requires_grad_()" : "");
  }

  std::string call(const Statement& statement, const Schema& schema) {
    const std::vector<const Expr*> given = schema.bind(statement);
    if (statement.op == "tensor") return tensor_literal(given);
    if (contains(statement.op, "::") || statement.op == "resize_storage")
      throw InputError("{} has no C++ spelling: it is no ATen operator", statement.op);
    std::vector<std::string> arguments;
    arguments.reserve(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      arguments.push_back(argument(schema.arguments[i],
                                   given[i] != nullptr ? *given[i] : oracle::default_of(statement.op, i)));
    }
    return fmt::format("at::_ops::{}::call({})", replace_all(statement.op, ".", "_"),
                       fmt::join(arguments, ", "));
  }

  void write(const Statement& statement) {
    const Schema& schema = *oracle::find_schema(statement.op);
    std::string made = call(statement, schema);
    if (statement.scope != Scope()) {
      std::string guards = statement.scope.no_grad ? "at::NoGradGuard no_grad; " : "";
      for (const Var var : statement.scope.preserved)
        guards += fmt::format("PreserveVersion preserve{}(v{}); ", guards.size(), index_of(var));
      made = fmt::format("[&] {{ {}return {}; }}()", guards, made);
    }
    const std::vector<Var>& results = statement.results;
    text_ += fmt::format("  // {}\n", comment_text(print_statement(statement, block_)));
    if (results.empty()) {
      text_ += fmt::format("  {};\n", made);
    } else if (schema.returns[0].list) {
      text_ += fmt::format("  const Tensors list{} = {};\n", index_of(results[0]), made);
      for (std::size_t i = 0; i < results.size(); ++i)
        text_ +=
            fmt::format("  at::Tensor v{} = list{}[{}];\n", index_of(results[i]), index_of(results[0]), i);
    } else if (results.size() > 1) {
      text_ += fmt::format("  auto [{}] = {};\n", names_of(results), made);
    } else {
      is_tensor_[index_of(results[0])] = schema.returns[0].type == Type::Tensor;
      text_ += fmt::format("  auto {} = {}{};\n", names_of(results), made,
                           schema.returns[0].symbolic ? ".expect_int()" : "");
    }
  }

  const Block& block_;
  std::vector<bool> is_tensor_;
  std::string text_;
  std::int64_t tensors_made_ = 0;
};

}  // namespace

bool has_cpp_spelling(const Case& program) {
  return !has_constructs(program) &&
         std::ranges::none_of(program.fn.statements,
                              [](const Statement& statement) { return contains(statement.op, "::"); });
}

std::string export_cpp(const Case& program, const oracle::Reference& reference) {
  if (has_constructs(program))
    throw InputError(
        "helpers, state and the other constructs of version 2 have no C++ spelling; use --to python");
  if (!reference.invalid.empty()) throw InputError("the case is not valid: {}", reference.invalid);
  const bool functionalize = !reference.features.has(oracle::Feature::Gradients) && !program.after;

  std::string text;
  for (const std::string& line : program.notes.lines) text += "// " + comment_text(line) + "\n";
  text +=
      "//\n// Build it against LibTorch alone, where $TORCH holds include/ and lib/:\n"
      "//   c++ -std=c++20 repro.cpp -I$TORCH/include -I$TORCH/include/torch/csrc/api/include\n"
      "//       -L$TORCH/lib -Wl,-rpath,$TORCH/lib -ltorch_cpu -lc10\n"
      "// The case itself is at the end.";
  text += functionalize ? "\n"
                        : " It has gradients or steps after the call, so only its forward runs, in eager.\n";
  const std::string runner =
      replace_all(kRunner, "#include \"oracle/eager/run_functionalized.h\"\n", kRunFunctionalized);
  text += replace_all(runner, "#pragma once\n", "");

  text += "\nTensors fn(Tensors inputs) {\n" + BlockWriter(program.fn).body() + "}\n";
  std::vector<std::string> calls;
  for (const Block& call : program.calls) {
    calls.push_back(fmt::format("call{}", calls.size() + 1));
    text += fmt::format("\nTensors {}() {{\n{}}}\n", calls.back(), BlockWriter(call).body());
  }
  std::vector<std::string> undefined;
  for (const auto& [name, elements] : undefined_elements(reference.run))
    undefined.push_back(fmt::format("{{\"{}\", {{{}}}}}", name, fmt::join(elements, ", ")));
  return text + fmt::format("\nint main() {{ return compare(fn, {{{}}}, {{{}}}, {}); }}\n",
                            fmt::join(calls, ", "), fmt::join(undefined, ", "), functionalize);
}

}  // namespace stridefuzz::repro
