#include "oracle/printer/spelling.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <span>

#include "corpus/format/print.h"
#include "oracle/eager/initial_data.h"
#include "oracle/eager/schema.h"
#include "oracle/validity/families.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Shape = PythonExpression::Shape;

// Each list has a space before and after every name. An in-place method is listed without its '_'.
constexpr std::string_view kMethods =
    " abs add amax amin argmax argmin as_strided as_strided_scatter bitwise_and bitwise_not bitwise_or"
    " bitwise_xor bmm ceil chunk clamp clamp_max clamp_min clone contiguous copy cos cumsum detach diagonal"
    " diagonal_scatter div eq erf exp expand expand_as fill fill_diagonal flatten flip floor gather ge gt"
    " index_add index_copy index_fill index_select item le log logical_and logical_not logical_or logical_xor"
    " lt masked_fill masked_select maximum mean minimum mm movedim mul narrow ne neg new_empty new_full"
    " new_ones new_zeros nonzero permute pow relu repeat reshape resize roll rsqrt scatter scatter_add select"
    " select_scatter set sigmoid sign sin slice_scatter softmax split split_with_sizes sqrt square squeeze"
    " sub sum t tanh transpose tril triu type_as unbind unflatten unfold unsqueeze view view_as zero ";
constexpr std::string_view kFunctions =
    " _foreach_add_ _foreach_copy_ _foreach_mul_ _foreach_neg_ _foreach_sub_ _foreach_zero_ arange cat empty"
    " empty_like empty_strided eye full full_like imag ones ones_like real scalar_tensor stack"
    " view_as_complex view_as_real where zeros zeros_like ";
constexpr std::string_view kTakeBareSizes = " expand permute repeat reshape resize_ view ";
constexpr std::string_view kKeywordsThatPythonShares = " alpha dim dtype keepdim memory_format out ";

std::string python_float(double value) {
  return std::isfinite(value) ? print_float(value) : fmt::format("float(\"{}\")", print_float(value));
}

/// Compilers paste strings into the code that they generate, some without escaping them. None of these
/// characters can end a literal or a comment there, or make a call.
bool is_harmless(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(" _,.:->", {&c, 1});
}

std::string python_string(const std::string& text) {
  if (std::ranges::all_of(text, is_harmless)) return quoted_literal(text);
  throw Refusal("a string for a compiler may have only letters, digits, spaces and any of _,.:->");
}

/// Its words change no result.
bool is_a_message(const Schema::Slot& slot) {
  return slot.name.ends_with("msg") || slot.name.ends_with("message");
}

std::string python_message(std::string text) {
  std::ranges::replace_if(text, std::not_fn(is_harmless), '_');
  return python_string(text);
}

std::string keyword_argument(const std::string& name, const std::string& value) {
  return is_python_keyword(name) ? fmt::format("**{{\"{}\": {}}}", name, value) : name + "=" + value;
}

std::optional<Ints> constant_list(const Expr* list) {
  if (list == nullptr || list->kind != Expr::Kind::List) return std::nullopt;
  Ints numbers;
  for (const Expr& item : list->items) {
    if (item.kind != Expr::Kind::Int) return std::nullopt;
    numbers.push_back(item.integer);
  }
  return numbers;
}

bool is_given(const Expr* expr) { return expr != nullptr && expr->kind != Expr::Kind::None; }

std::string nested(std::span<const std::string> values, std::span<const std::int64_t> sizes) {
  if (sizes.empty()) return values.front();
  std::vector<std::string> rows(sizes.front());
  const std::size_t length = values.size() / rows.size();
  for (std::size_t row = 0; row < rows.size(); ++row)
    rows[row] = nested(values.subspan(row * length, length), sizes.subspan(1));
  return fmt::format("[{}]", fmt::join(rows, ", "));
}

}  // namespace

std::string with_commas(const std::vector<std::string>& items, bool as_tuple) {
  return fmt::format("{}{}", fmt::join(items, ", "), as_tuple && items.size() == 1 ? "," : "");
}

bool is_python_keyword(std::string_view name) {
  return is_among(name,
                  " False None True and as assert async await break class continue def del elif else except "
                  "finally for from global"
                  " if import in is lambda nonlocal not or pass raise return try while with yield ");
}

PythonExpression PythonSpeller::expression(const Expr& expr) const {
  if (expr.kind == Expr::Kind::Variable) return variable_(expr.var());
  std::vector<std::string> items;
  const bool infix = expr.kind >= Expr::Kind::Add && expr.kind <= Expr::Kind::Modulo;
  for (const Expr& item : expr.items)
    items.push_back(infix ? expression(item).bracketed() : expression(item).text);
  constexpr std::array kSymbols{" + ", " - ", " * ", " // ", " % "};
  if (infix)
    return {items[0] + kSymbols[static_cast<int>(expr.kind) - static_cast<int>(Expr::Kind::Add)] + items[1],
            Shape::Operation};
  switch (expr.kind) {
    case Expr::Kind::Float: return {python_float(expr.real)};
    case Expr::Kind::String: return {python_string(expr.text)};
    case Expr::Kind::Word: return {expr.text == "cpu" ? quoted_literal(device_) : "torch." + expr.text};
    case Expr::Kind::List: return {fmt::format("[{}]", fmt::join(items, ", "))};
    case Expr::Kind::Complex: return {fmt::format("complex({})", fmt::join(items, ", "))};
    case Expr::Kind::Min: return {fmt::format("min({})", fmt::join(items, ", "))};
    case Expr::Kind::Max: return {fmt::format("max({})", fmt::join(items, ", "))};
    default: return {print_expr(expr, {})};
  }
}

std::string PythonSpeller::arguments(const Statement& statement, std::size_t first) const {
  const Schema& schema = *find_schema(statement.op);
  const auto text = [&](const Expr& expr, const Schema::Slot& slot) {
    if (expr.kind == Expr::Kind::String && is_a_message(slot)) return python_message(expr.text);
    return slot.type == Schema::Type::Storage ? expression(expr).bracketed() + ".untyped_storage()"
                                              : expression(expr).text;
  };
  std::vector<std::string> parts;
  for (std::size_t i = first; i < statement.arguments.size(); ++i)
    parts.push_back(text(statement.arguments[i], schema.arguments[i]));
  for (const auto& [name, value] : statement.keywords) {
    parts.push_back(
        keyword_argument(name, text(value, *std::ranges::find(schema.arguments, name, &Schema::Slot::name))));
  }
  const bool is_factory =
      std::ranges::count(schema.arguments, Schema::Type::Tensor, &Schema::Slot::type) == 0 &&
      std::ranges::count(schema.arguments, "device", &Schema::Slot::name) > 0;
  if (is_factory && device_ != "cpu" && statement.keyword("device") == nullptr)
    parts.push_back("device=" + quoted_literal(device_));
  return fmt::to_string(fmt::join(parts, ", "));
}

PythonExpression PythonSpeller::as_aten(const Statement& statement) const {
  const std::string_view name = statement.name();
  const std::string packet =
      contains(name, "::") ? "torch.ops." + replace_all(name, "::", ".") : fmt::format("aten.{}", name);
  const std::string overload = name == statement.op ? "default" : statement.op.substr(name.size() + 1);
  const std::string callee = is_python_keyword(overload)
                                 ? fmt::format("getattr({}, \"{}\")", packet, overload)
                                 : packet + "." + overload;
  return {fmt::format("{}({})", callee, arguments(statement, 0))};
}

std::optional<PythonExpression> PythonSpeller::as_operator(const Statement& statement) const {
  static const std::map<std::string_view, std::string_view> symbols{
      {"add", "+"},        {"sub", "-"},         {"rsub", "-"}, {"mul", "*"},
      {"div", "/"},        {"eq", "=="},         {"ne", "!="},  {"lt", "<"},
      {"le", "<="},        {"gt", ">"},          {"ge", ">="},  {"bitwise_and", "&"},
      {"bitwise_or", "|"}, {"bitwise_xor", "^"}, {"neg", "-"},  {"bitwise_not", "~"}};
  const auto symbol = symbols.find(statement.name());
  if (symbol == symbols.end() || !statement.keywords.empty() || statement.arguments.size() > 2)
    return std::nullopt;
  if (statement.arguments.size() == 1)
    return {{fmt::format("{}{}", symbol->second, subject(statement)), Shape::Operation}};
  std::array sides{subject(statement), expression(statement.arguments[1]).bracketed()};
  if (statement.name() == "rsub") std::swap(sides[0], sides[1]);
  return {{fmt::format("{} {} {}", sides[0], symbol->second, sides[1]), Shape::Operation}};
}

std::optional<PythonExpression> PythonSpeller::as_subscript(const Statement& statement) const {
  if (statement.op == "alias") return {{subject(statement) + "[...]", Shape::Subscript}};
  if (statement.op != "slice.Tensor" && statement.op != "select.int") return std::nullopt;
  const std::vector<const Expr*> given = find_schema(statement.op)->bind(statement);
  if (given[1] != nullptr && given[1]->kind != Expr::Kind::Int) return std::nullopt;
  const auto part = [&](std::size_t i, std::int64_t usual) {
    return is_given(given[i]) && *given[i] != Expr(usual) ? expression(*given[i]).text : "";
  };
  std::string index =
      statement.op == "select.int" ? expression(*given[2]).text : part(2, 0) + ":" + part(3, INT64_MAX);
  if (statement.op == "slice.Tensor" && !part(4, 1).empty()) index += ":" + part(4, 1);

  const std::int64_t dim = given[1] != nullptr ? std::clamp<std::int64_t>(given[1]->integer, -64, 64) : 0;
  std::vector<std::string> parts(dim >= 0 ? dim : -1 - dim, ":");
  parts.insert(dim >= 0 ? parts.end() : parts.begin(), dim >= 0 ? index : "..., " + index);
  return {{fmt::format("{}[{}]", subject(statement), fmt::join(parts, ", ")), Shape::Subscript}};
}

std::optional<PythonExpression> PythonSpeller::as_users_do(const Statement& statement) const {
  const std::string_view name = statement.name();
  const std::string_view family = name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0));
  const std::vector<Expr>& given = statement.arguments;
  // `x * 2` is the Tensor overload, whose backward saves the number and so cannot run twice.
  if ((family == "mul" || family == "div") && statement.op.ends_with(".Scalar")) return std::nullopt;
  if (std::ranges::any_of(statement.keywords, [](const Keyword& keyword) {
        return !is_among(keyword.name, kKeywordsThatPythonShares);
      }))
    return std::nullopt;
  if (is_among(name, kFunctions) || (is_among(name, kMethods) && statement.keyword("out") != nullptr)) {
    return {{fmt::format("torch.{}({})", name, arguments(statement, 0))}};
  }
  if (given.empty() || given[0].kind != Expr::Kind::Variable) return std::nullopt;
  if (std::optional<PythonExpression> found = as_operator(statement)) return found;
  if (std::optional<PythonExpression> found = as_subscript(statement)) return found;

  if (statement.op == "sym_size.int" || statement.op == "sym_stride.int" || name == "sym_numel" ||
      name == "sym_storage_offset") {
    return {{fmt::format("{}.{}({})", subject(statement), name.substr(4), arguments(statement, 1))}};
  }
  if (statement.op == "to.dtype" && given.size() == 2)
    return {{fmt::format("{}.to({})", subject(statement), arguments(statement, 1))}};
  const bool assigns = (statement.op == "copy_" || statement.op == "fill_.Scalar") && given.size() == 2 &&
                       statement.results.empty();
  if (assigns && expression(given[0]).shape == Shape::Subscript)
    return {{subject(statement) + " = " + arguments(statement, 1), Shape::Assignment}};
  if (!is_among(family, kMethods) || ((family == "add" || family == "sub") && given.size() > 2) ||
      name == "copy" || name == "fill" || name == "zero" || name == "set" || name == "resize") {
    return std::nullopt;
  }
  std::string rest = arguments(statement, 1);
  if (is_among(name, kTakeBareSizes) && given.size() == 2 && !given[1].items.empty() &&
      statement.keywords.empty())
    rest = rest.substr(1, rest.size() - 2);
  return {{fmt::format("{}.{}({})", subject(statement), name, rest)}};
}

std::optional<PythonExpression> PythonSpeller::as_shorthand(const Statement& statement,
                                                            bool can_be_assigned) const {
  static const std::map<std::string_view, std::string_view> symbols{{"add_.Tensor", "+="},
                                                                    {"add_.Scalar", "+="},
                                                                    {"sub_.Tensor", "-="},
                                                                    {"mul_.Tensor", "*="},
                                                                    {"div_.Tensor", "/="},
                                                                    {"mm", "@"},
                                                                    {"bmm", "@"},
                                                                    {"mv", "@"},
                                                                    {"pow.Tensor_Scalar", "**"},
                                                                    {"floor_divide", "//"},
                                                                    {"remainder.Scalar", "%"}};
  const std::string& op = statement.op;
  const std::vector<Expr>& given = statement.arguments;
  if (given.empty() || given[0].kind != Expr::Kind::Variable || !statement.keywords.empty())
    return std::nullopt;
  const std::string self = subject(statement);
  const bool is_a_statement = statement.results.empty();
  if (const auto symbol = symbols.find(op); symbol != symbols.end() && given.size() == 2) {
    const bool assigns = symbol->second.ends_with('=');
    if (assigns && (!can_be_assigned || !is_a_statement)) return std::nullopt;
    return {{fmt::format("{} {} {}", self, symbol->second, expression(given[1]).bracketed()),
             assigns ? Shape::Assignment : Shape::Operation}};
  }
  if (op == "t") return {{self + ".T"}};
  if (op == "unsqueeze" && given[1] == Expr(0)) return {{self + "[None]", Shape::Subscript}};
  if (op == "unsqueeze" && given[1] == Expr(-1)) return {{self + "[..., None]", Shape::Subscript}};
  if (is_among(op, " copy_ fill_.Scalar ") && given.size() == 2 && is_a_statement)
    return {{self + "[...] = " + arguments(statement, 1), Shape::Assignment}};
  const bool puts = op == "index_put_" && given.size() == 3 && is_a_statement;
  if (op != "index.Tensor" && !puts) return std::nullopt;
  std::vector<std::string> indices;
  for (const Expr& index : given[1].items) indices.push_back(is_given(&index) ? expression(index).text : ":");
  const std::string place = fmt::format("{}[{}]", self, with_commas(indices));
  return puts ? PythonExpression{place + " = " + arguments(statement, 2), Shape::Assignment}
              : PythonExpression{place};
}

std::optional<PythonExpression> PythonSpeller::as_function(const Statement& statement) const {
  constexpr std::string_view kOnlyMethods =
      " contiguous copy expand expand_as fill item repeat type_as unfold view view_as zero ";
  const std::string_view name = statement.name();
  if (!is_among(name, kMethods) || is_among(name, kOnlyMethods) || name.starts_with("new_") ||
      !as_users_do(statement))
    return std::nullopt;
  return {{fmt::format("torch.{}({})", name, arguments(statement, 0))}};
}

std::optional<PythonExpression> PythonSpeller::as_builtin(const Statement& statement,
                                                          std::int64_t place) const {
  const std::string& op = statement.op;
  if (op == "tensor") return {{tensor_literal(statement, place)}};
  if (!uses_autograd(op) &&
      !is_among(op, " data set_data requires_grad_ retain_grad register_hook record_grad resize_storage "))
    return std::nullopt;
  const std::vector<const Expr*> given = find_schema(op)->bind(statement);
  const std::string self = expression(*given[0]).bracketed();
  const std::string second = given.size() > 1 && given[1] != nullptr ? expression(*given[1]).text : "";
  if (op == "data") return {{self + ".data"}};
  if (op == "set_data") return {{self + ".data = " + second, Shape::Assignment}};
  if (op == "requires_grad_") return {{fmt::format("{}.requires_grad_({})", self, second)}};
  if (op == "record_grad") return {{fmt::format("RecordGrad.apply({}, {})", self, second)}};
  if (op == "resize_storage") return {{fmt::format("{}.untyped_storage().resize_({})", self, second)}};
  if (op == "retain_grad") return {{self + ".retain_grad()"}};
  if (op == "register_hook")
    return {
        {fmt::format("{}.register_hook(lambda grad: grad * {})", self, expression(*given[1]).bracketed())}};
  if (op == "grad")
    return {{fmt::format("(torch.zeros_like({0}) if {0}.grad is None else {0}.grad.clone())", self)}};

  std::vector<std::string> flags;
  for (const auto& [name, value] : statement.keywords) {
    if (value.kind == Expr::Kind::Bool) flags.push_back(name + "=" + expression(value).text);
  }
  if (op == "backward") return {{fmt::format("{}.sum().backward({})", self, fmt::join(flags, ", "))}};
  // Adding a zero makes sure that the gradient is not None.
  flags.insert(flags.begin(), second);
  return {{fmt::format("torch.autograd.grad({}.sum() + {}.sum() * 0, {})[0]", self,
                       expression(*given[1]).bracketed(), fmt::join(flags, ", "))}};
}

std::string PythonSpeller::tensor_literal(const Statement& statement, std::int64_t place) const {
  const std::vector<const Expr*> given = find_schema("tensor")->bind(statement);
  const auto number = [&](std::size_t i) {
    return is_given(given[i]) ? std::optional(given[i]->integer) : std::nullopt;
  };
  const bool is_constant = constant_list(given[1]) && (!is_given(given[3]) || constant_list(given[3])) &&
                           std::all_of(given.begin() + 4, given.end(), [](const Expr* e) {
                             return e == nullptr || e->kind <= Expr::Kind::Int;
                           });
  if (!is_constant) throw Refusal("in Python, the layout of a `tensor` must be constant");
  const DType dtype = dtype_named(given[0]->text).value_or(DType::Float32);
  const TensorLiteral literal(constant_list(given[1]).value_or(Ints()), constant_list(given[3]),
                              number(4).value_or(0), number(5));
  const std::int64_t start = number(6).value_or(default_start(place));
  const bool is_plain = literal.strides == contiguous_strides(literal.sizes) && literal.offset == 0 &&
                        literal.storage == storage_needed(literal.sizes, literal.strides, 0);

  constexpr std::int64_t kMostWrittenOut = 8;
  const bool is_listed =
      is_given(given[2]) || (literal.storage <= kMostWrittenOut && start > 0 && start < 100);
  std::vector<std::string> values;
  for (std::int64_t i = 0; is_listed && i < literal.storage; ++i) {
    const double value = initial_value(dtype, start, i);
    const Expr counted = dtype == DType::Bool ? Expr(value != 0)
                         : is_integer(dtype)  ? Expr(start + i)
                                              : Expr(value);
    values.push_back(expression(is_given(given[2]) ? given[2]->items.at(i) : counted).text);
  }
  const bool dtype_shows =
      !is_given(given[2]) && literal.storage > 0 && (dtype == DType::Int64 || dtype == DType::Bool);
  std::string options = dtype_shows || (dtype == DType::Float32 && !is_given(given[2]))
                            ? ""
                            : fmt::format(", dtype=torch.{}", dtype);
  if (device_ != "cpu") options += ", device=" + quoted_literal(device_);
  const bool requires_grad = number(7).value_or(0) != 0;

  if (is_plain && (is_listed || literal.storage == 0)) {
    options += requires_grad ? ", requires_grad=True" : "";
    return literal.storage == 0 ? fmt::format("torch.zeros({}{})", literal.sizes, options)
                                : fmt::format("torch.tensor({}{})", nested(values, literal.sizes), options);
  }
  std::string text = fmt::format("torch.tensor([{}]{})", fmt::join(values, ", "), options);
  if (!is_listed) {
    text = fmt::format("torch.arange({}, {}{})", start, start + literal.storage,
                       device_ == "cpu" ? "" : ", device=" + quoted_literal(device_));
    text += dtype == DType::Bool      ? ".fmod(3).bool()"
            : dtype == DType::Float32 ? ".float()"
            : dtype == DType::Int64   ? ""
                                      : fmt::format(".to(torch.{})", dtype);
  }
  // Without `detach` it would be a view.
  if (!is_plain) {
    text += fmt::format(".as_strided({}, {}, {}).detach()", literal.sizes, literal.strides, literal.offset);
  } else if (literal.sizes.size() != 1) {
    text += fmt::format(".view({}).detach()", literal.sizes);
  }
  return requires_grad ? text + ".requires_grad_()" : text;
}

}  // namespace stridefuzz::oracle
