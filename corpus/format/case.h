#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "corpus/format/dtype.h"

// The syntax of a case, and none of its meaning: the engine and the reference each bring their own.
namespace stridefuzz {

/// The version that this release writes. It reads all earlier ones.
inline constexpr int kCaseVersion = 2;

/// A variable: an index into its block's `names`. Each is assigned once.
enum class Var : int {};
constexpr std::size_t index_of(Var var) { return static_cast<std::size_t>(var); }

using Ints = std::vector<std::int64_t>;

/// An argument. The implicit constructors let a statement be written in C++ as it reads in a case.
struct Expr {
  enum class Kind : std::uint8_t {
    None,
    Bool,
    Int,
    Float,
    String,
    Word,  // A dtype, memory format, layout, device or helper.
    Variable,
    List,
    // The rest have two `items`.
    Complex,
    Add,
    Subtract,
    Multiply,
    FloorDivide,
    Modulo,
    Min,
    Max,
  };

  Expr() = default;
  Expr(bool value) : kind(Kind::Bool), integer(value ? 1 : 0) {}
  Expr(int value) : kind(Kind::Int), integer(value) {}
  Expr(std::int64_t value) : kind(Kind::Int), integer(value) {}
  Expr(double value) : kind(Kind::Float), real(value) {}
  Expr(Var var) : kind(Kind::Variable), integer(static_cast<int>(var)) {}
  Expr(DType dtype) : kind(Kind::Word), text(format_as(dtype)) {}
  Expr(const char*) = delete;  // It would become a bool.
  template <typename T>
  Expr(const std::vector<T>& list) : kind(Kind::List), items(list.begin(), list.end()) {}

  static Expr string(std::string text);
  static Expr word(std::string text);
  static Expr list(std::vector<Expr> items);
  static Expr binary(Kind kind, Expr left, Expr right);

  Var var() const { return static_cast<Var>(integer); }
  bool is_arithmetic() const { return kind >= Kind::Add; }
  bool operator==(const Expr& other) const;

  Kind kind = Kind::None;
  std::int64_t integer = 0;
  double real = 0;
  std::string text;
  std::vector<Expr> items;
};

/// Every Kind::Word that is not a dtype.
const std::vector<std::string>& option_words();

struct Keyword {
  std::string name;
  Expr value;
  bool operator==(const Keyword&) const = default;
};

/// Where text stood in its file. Layout is no part of a case's identity, so all positions are equal.
struct Position {
  int line = 0;
  int column = 0;
  bool operator==(const Position&) const { return true; }
};

/// What the enclosing `with` lines ask of a statement.
struct Scope {
  bool no_grad = false;
  std::vector<Var> preserved;  // The statement leaves these version counters as it found them.
  bool operator==(const Scope&) const = default;
};

/// How Python says it: `torch.ops.aten.add_.Scalar(x, 1)`, `x.add_(1)`, `x += 1`, or as in `torch.add(x, 1)`.
enum class Spelling : std::uint8_t { Aten, Python, Shorthand, Function };
inline constexpr std::array<std::string_view, 4> kSpellingNames{"", "python", "shorthand", "function"};

struct Statement {
  std::string op;  // "add_.Scalar", "t", "mylib::op.overload", or a built-in such as "tensor".
  std::vector<Expr> arguments;
  std::vector<Keyword> keywords;
  std::vector<Var> results;  // One per returned value, with lists flattened; none to drop them all.
  Scope scope;
  Spelling spelling = Spelling::Aten;
  std::vector<Keyword> annotations;
  Position position;
  bool graph_break = false;  // Python breaks the graph just before it.

  /// The operator without its overload: "add_".
  std::string_view name() const { return std::string_view(op).substr(0, op.find('.')); }
  const Expr* keyword(std::string_view name) const;
  bool operator==(const Statement&) const = default;
};

/// How a parameter reaches `fn` in Python. The caller passes a tensor for each, and from `Parameter` on that
/// is state.
enum class Passing : std::uint8_t { Argument, Number, Parameter, Buffer, Attribute, Item, Global, Closure };

/// What the caller has put around `fn`, or with `Subclass` around each of its arguments.
enum class Context : std::uint8_t { None, NoGrad, InferenceMode, Autocast, Subclass };

/// Variables are numbered in order of definition, so the parameters come first.
struct Block {
  std::vector<std::string> names;
  std::size_t parameters = 0;
  std::vector<Statement> statements;
  std::vector<Var> returns;

  // Only `fn` has these.
  std::vector<Block> helpers;    // Each may use those before it.
  std::vector<Passing> passing;  // For each parameter, or empty if all are plain arguments.
  Context context = Context::None;

  std::string helper_name;  // Of a helper.
  bool is_spare = false;    // Of a call: a target may skip it, if it would have to compile again.

  Passing passing_of(std::size_t parameter) const {
    return parameter < passing.size() ? passing[parameter] : Passing::Argument;
  }
  const std::string& name(Var var) const { return names[index_of(var)]; }
  Var add_variable(std::string name);
  /// Adds a statement with one result, which has no name yet.
  Var append(std::string op, std::vector<Expr> arguments, std::vector<Keyword> keywords = {});
  bool operator==(const Block&) const = default;
};

/// The comment at the top of a case. It is printed again, but is no part of the case's identity.
struct Notes {
  std::vector<std::string> lines;
  bool operator==(const Notes&) const { return true; }
};

/// Which sizes of a dynamic case torch.compile treats as symbols.
enum class Symbols : std::uint8_t { All, Automatic, Marked };

struct Case {
  Notes notes;
  bool dynamic = false;
  Block fn;
  std::vector<Block> calls;    // Each returns the arguments of one call to `fn`.
  std::optional<Block> after;  // Runs eagerly after each call, on its arguments and then its outputs.
  Symbols symbols = Symbols::All;
  std::vector<Keyword> options;  // Of Inductor.
  bool warm_cache = false;  // Each call starts afresh, but for the graph caches that the earlier ones left.
  bool operator==(const Case&) const = default;
};

}  // namespace stridefuzz
