#include "corpus/format/parse.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <map>
#include <set>

#include "corpus/format/constructs.h"
#include "corpus/format/lex.h"
#include "corpus/format/limits.h"
#include "support/text.h"

namespace stridefuzz {
namespace {

using Kind = Expr::Kind;

std::optional<Expr> named_constant(std::string_view name) {
  if (name == "None") return Expr();
  if (name == "True" || name == "False") return Expr(name == "True");
  if (name == "inf") return Expr(std::numeric_limits<double>::infinity());
  if (name == "nan") return Expr(std::numeric_limits<double>::quiet_NaN());
  if (dtype_named(name) || std::ranges::count(option_words(), name) > 0) return Expr::word(std::string(name));
  return std::nullopt;
}

int height_of(const Expr& expr) {
  int height = 0;
  for (const Expr& item : expr.items) height = std::max(height, height_of(item));
  return height + 1;
}

/// Recursive descent, with one token of lookahead beyond the current one.
class Parser {
 public:
  Parser(std::string_view text, std::string_view file)
      : lexer_(text, file), file_(file), token_(lexer_.next()), ahead_(lexer_.next()) {}

  Case whole_case() {
    Case program;
    header();
    const Context context = settings(program);
    program.notes.lines = lexer_.take_comments();
    while (at_helper()) helper();

    refuse_python_statement();
    expect("fn");
    program.fn = block(Heading::Fn);
    program.fn.helpers = helpers_;
    program.fn.context = context;
    while (token_.kind != Token::Kind::EndOfFile) section(program);
    if (program.calls.empty()) fail(token_, "a case needs at least one 'call:' block");
    return program;
  }

  Expr expression(int depth = 0) {
    Expr left = product(depth);
    while (at("+") || at("-")) {
      const Kind kind = take().text == "+" ? Kind::Add : Kind::Subtract;
      left = combine(kind, std::move(left), product(depth));
    }
    return left;
  }

 private:
  enum class Heading : std::uint8_t { Call, Fn, Other };

  [[noreturn]] void fail(const Token& token, std::string_view cause) const {
    throw error_at(file_, token.position, cause);
  }

  [[noreturn]] void expected(std::string_view what) const {
    std::string found = fmt::format("'{}'", comment_text(token_.text.substr(0, 40)));
    if (token_.kind == Token::Kind::EndOfLine) found = "the end of the line";
    if (token_.kind == Token::Kind::EndOfFile) found = "the end of the file";
    fail(token_, fmt::format("expected {}, found {}", what, found));
  }

  void check_limit(std::size_t count, std::size_t limit, std::string_view what) const {
    if (count > limit) fail(token_, fmt::format("past the limit of {} {}", limit, what));
  }

  Token take() {
    const Token taken = token_;
    token_ = ahead_;
    ahead_ = lexer_.next();
    return taken;
  }

  bool at(std::string_view text) const { return token_.text == text; }

  bool accept(std::string_view text) {
    if (!at(text)) return false;
    take();
    return true;
  }

  void expect(std::string_view text) {
    if (!accept(text)) expected(fmt::format("'{}'", text));
  }

  Token name(std::string_view what) {
    if (token_.kind != Token::Kind::Name) expected(what);
    return take();
  }

  void end_of_line() {
    if (token_.kind != Token::Kind::EndOfLine) expected("the end of the line");
    take();
  }

  /// Reads "item, item" up to and including `closer`. A final comma is allowed.
  template <typename ReadItem>
  void items_until(std::string_view closer, const ReadItem& read_item) {
    while (!accept(closer)) {
      read_item();
      if (!at(closer) && !accept(",")) expected(fmt::format("',' or '{}'", closer));
    }
  }

  void header() {
    refuse_python_statement();
    if (!accept("stridefuzz") || !accept("case") || token_.kind != Token::Kind::Number) {
      expected("the header 'stridefuzz case 2'");
    }
    while (version_ <= kCaseVersion && !at(std::to_string(version_))) ++version_;
    if (version_ > kCaseVersion) {
      fail(token_, fmt::format("this is a case of version {}, and this release reads up to version {}",
                               token_.text, kCaseVersion));
    }
    take();
    end_of_line();
  }

  /// The place of the next word among `names`.
  std::size_t one_of(std::span<const std::string_view> names) {
    const auto found = std::ranges::find(names, token_.text);
    if (token_.kind != Token::Kind::Name || found == names.end())
      expected(fmt::format("one of {}", fmt::join(names.subspan(names[0].empty() ? 1 : 0), ", ")));
    take();
    return found - names.begin();
  }

  Context settings(Case& program) {
    Context context = Context::None;
    for (;; end_of_line()) {
      if (accept("dynamic")) {
        program.dynamic = true;
        if (token_.kind != Token::Kind::EndOfLine)
          program.symbols = static_cast<Symbols>(one_of(kSymbolsNames));
      } else if (accept("under")) {
        if (context != Context::None) fail(token_, "a case has only one 'under' line");
        context = static_cast<Context>(one_of(kContextNames));
      } else if (accept("option")) {
        option(program.options);
      } else if (accept("warm_cache")) {
        program.warm_cache = true;
      } else {
        return context;
      }
    }
  }

  std::string option_name() {
    const auto within = [&](std::string_view group, const auto& names) {
      expect(".");
      return fmt::format("{}.{}", group, names[one_of(names)]);
    };
    if (accept("cpp")) return within("cpp", kCodeOptionNames);
    if (accept("triton")) return within("triton", kTritonOptionNames);
    std::vector<std::string_view> names(kOptionNames.begin(), kOptionNames.end());
    names.insert(names.end(), kGpuOptionNames.begin(), kGpuOptionNames.end());
    return std::string(names[one_of(names)]);
  }

  void option(std::vector<Keyword>& options) {
    const Token start = token_;
    const std::string key = option_name();
    if (std::ranges::count(options, key, &Keyword::name) > 0) fail(start, "this option is given twice");
    expect("=");
    const Expr value = expression();
    if (value.kind != Kind::Bool && value.kind != Kind::Int)
      fail(start, "an option is True, False or an integer");
    if (key == "cpp.threads" && (value.integer < 1 || value.integer > kMostThreads))
      fail(start, fmt::format("a case may have 1 to {} threads", kMostThreads));
    options.push_back({key, value});
  }

  bool at_helper() const { return version_ > 1 && at("def") && ahead_.kind == Token::Kind::Name; }
  bool is_helper(std::string_view word) const {
    return std::ranges::count(helpers_, word, &Block::helper_name) > 0;
  }

  void helper() {
    take();
    if (at("fn")) refuse_python("'def fn'");
    const Token title = take();
    refuse_reserved(title, "a helper");
    check_limit(helpers_.size() + 1, limits::kHelpers, "helpers");
    Block body = block(Heading::Other);
    if (std::ranges::count(body.names, title.text) > 0) fail(title, "one of its variables has this name too");
    body.helper_name = title.text;
    helpers_.push_back(std::move(body));
  }

  void section(Case& program) {
    const Token start = token_;
    const Block& fn = program.fn;
    if (accept("call")) {
      check_limit(program.calls.size() + 1, limits::kCalls, "calls");
      const bool is_spare = accept("spare");
      if (program.calls.empty() ? is_spare : program.calls.back().is_spare && !is_spare)
        fail(start, "spare calls come after the others");
      Block& call = program.calls.emplace_back(block(Heading::Call));
      call.is_spare = is_spare;
      if (call.returns.size() != fn.parameters) {
        fail(start, fmt::format("this call returns {} arguments, but fn takes {}", call.returns.size(),
                                fn.parameters));
      }
      for (const std::size_t place : numbers_returned_) {
        if (program.calls.size() == 1 && fn.passing_of(place) == Passing::Argument)
          set_passing(program.fn, place, Passing::Number);
        if (fn.passing_of(place) != Passing::Number)
          fail(start, fmt::format("this call gives a number for '{}', which is a tensor", fn.names[place]));
      }
    } else if (at_helper()) {
      fail(start, "a helper must be defined before fn");
    } else if (!program.after && accept("after")) {
      program.after = block(Heading::Other);
      if (program.after->parameters != fn.parameters + fn.returns.size()) {
        fail(start, fmt::format("after must name fn's {} arguments and then its {} outputs", fn.parameters,
                                fn.returns.size()));
      }
    } else {
      expected(program.after ? "'call:'" : "'call:' or 'after(...):'");
    }
  }

  bool at_section() const {
    return token_.kind == Token::Kind::EndOfFile ||
           (at("call") && (ahead_.text == ":" || ahead_.text == "spare")) || at_helper() ||
           ((at("after") || at("fn")) && ahead_.text == "(");
  }

  Block block(Heading heading) {
    block_ = {};
    variables_.clear();
    printed_names_.clear();
    numbers_returned_.clear();
    if (heading != Heading::Call) {
      expect("(");
      items_until(")", [&] {
        if (variables_.contains(token_.text)) fail(token_, "two parameters have this name");
        define(name("a parameter"));
        block_.passing.push_back(heading == Heading::Fn && accept("@")
                                     ? static_cast<Passing>(one_of(kPassingNames))
                                     : Passing::Argument);
      });
    }
    block_.parameters = block_.names.size();
    if (block_.parameters > 0) set_passing(block_, 0, block_.passing[0]);
    expect(":");
    end_of_line();

    statements({}, -1, 0);
    if (accept("return")) returns(heading);
    return std::move(block_);
  }

  /// Reads the lines that are indented deeper than `outer_indent`. Only `with` needs indentation.
  void statements(const Scope& scope, int outer_indent, int depth) {
    check_limit(depth, limits::kNesting, "levels of nesting");
    while (!at_section() && !at("return") && token_.indent > outer_indent) {
      const Token start = token_;
      if (!accept("with")) {
        check_limit(++statement_count_, limits::kStatements, "statements");
        block_.statements.push_back(statement(scope));
        continue;
      }
      const Scope inner = with_line(scope);
      const std::size_t before = statement_count_;
      statements(inner, start.indent, depth + 1);
      if (statement_count_ == before) fail(start, "'with' needs an indented statement below it");
    }
  }

  Scope with_line(Scope scope) {
    do {
      if (accept("no_grad")) {
        scope.no_grad = true;
      } else if (accept("preserve_version")) {
        expect("(");
        items_until(")", [&] {
          scope.preserved.push_back(variable());
          check_limit(scope.preserved.size(), limits::kNesting, "preserved counters");
        });
      } else {
        expected("'no_grad' or 'preserve_version(...)'");
      }
    } while (accept(","));
    expect(":");
    end_of_line();
    return scope;
  }

  /// A number that a call returns becomes a tensor of rank 0.
  Var returned_number() {
    const Token start = token_;
    const Expr value = expression();
    if (value.kind != Kind::Int && value.kind != Kind::Float) fail(start, "expected a variable or a number");
    numbers_returned_.push_back(block_.returns.size());
    const Var holder = block_.append(
        "tensor", {value.kind == Kind::Int ? DType::Int64 : DType::Float64, Ints(), Expr::list({value})});
    block_.statements.back().position = start.position;
    block_.names.back() = unused_name("number");
    return holder;
  }

  void returns(Heading heading) {
    while (token_.kind != Token::Kind::EndOfLine) {
      const bool is_number =
          version_ > 1 && heading == Heading::Call && (token_.kind == Token::Kind::Number || at("-"));
      block_.returns.push_back(is_number ? returned_number() : variable());
      check_limit(block_.returns.size(), limits::kStatements, "returned values");
      if (!accept(",")) break;
    }
    end_of_line();
  }

  void refuse_python_statement() const {
    constexpr std::array<std::string_view, 7> kKeywords{"class", "def",    "for",  "from",
                                                        "if",    "import", "while"};
    if (std::ranges::count(kKeywords, token_.text) > 0 && ahead_.kind == Token::Kind::Name)
      refuse_python("'" + std::string(token_.text) + "'");
  }

  Statement statement(const Scope& scope) {
    refuse_python_statement();
    std::vector<Token> results;
    if (ahead_.text == "=" || ahead_.text == ",")
      items_until("=", [&] { results.push_back(name("a name")); });

    Statement read{.scope = scope, .position = token_.position};
    read.op = operator_name();
    expect("(");
    items_until(")", [&] { argument(read); });
    if (read.op == "invoke" && !read.arguments.empty())
      read.arguments = {read.arguments[0], Expr::list({read.arguments.begin() + 1, read.arguments.end()})};
    while (accept("@")) marker(read);
    end_of_line();
    for (const Token& result : results) read.results.push_back(define(result));
    return read;
  }

  std::string operator_name() {
    std::string op;
    if (accept_prefix("torch")) {
      if (!accept_prefix("ops")) refuse_python("'torch." + std::string(token_.text) + "'");
      if (!accept_prefix("aten")) {
        op = std::string(name("a namespace").text) + "::";
        expect(".");
      }
    } else if (at("aten") && (ahead_.text == "::" || ahead_.text == ".")) {
      take();
      take();
    }
    op += name("an operator").text;
    if (accept("::")) op += "::" + std::string(name("an operator").text);
    if (accept(".") && !accept("default")) op += "." + std::string(name("an overload").text);
    if (variables_.contains(op) && !at("(")) refuse_python("an expression on '" + op + "'");
    return op;
  }

  bool accept_prefix(std::string_view word) {
    if (!at(word) || ahead_.text != ".") return false;
    take();
    take();
    return true;
  }

  [[noreturn]] void refuse_python(const std::string& what) const {
    fail(token_, fmt::format("{} is Python, and a case has only calls of ATen overloads, such as "
                             "torch.ops.aten.add.Tensor(a, b). Save Python as a program, in a .py file",
                             what));
  }

  void argument(Statement& read) {
    if (ahead_.text != "=") {
      if (!read.keywords.empty()) fail(token_, "a positional argument cannot follow a keyword argument");
      read.arguments.push_back(expression());
      return;
    }
    const Token keyword = name("a keyword");
    if (read.keyword(keyword.text) != nullptr) fail(keyword, "this keyword is given twice");
    check_limit(read.keywords.size() + 1, limits::kNesting, "keywords");
    take();
    read.keywords.push_back({std::string(keyword.text), expression()});
  }

  /// A spelling, `@graph_break`, or an annotation such as `@stage="norm"`.
  void marker(Statement& read) {
    const Token key = name("'python' or the name of an annotation");
    if (const auto* spelling = std::ranges::find(kSpellingNames, key.text);
        spelling != kSpellingNames.end() && !at("=")) {
      read.spelling = static_cast<Spelling>(spelling - kSpellingNames.begin());
      return;
    }
    if (key.text == "graph_break" && !at("=")) {
      read.graph_break = true;
      return;
    }
    expect("=");
    if (token_.kind != Token::Kind::String) expected("a string");
    read.annotations.push_back({std::string(key.text), string()});
  }

  void refuse_reserved(const Token& token, std::string_view what) const {
    if (named_constant(token.text) || token.text == "with" || token.text == "return")
      fail(token, fmt::format("'{}' is a reserved word and cannot name {}", token.text, what));
    if (is_helper(token.text))
      fail(token, fmt::format("'{}' is a helper and cannot name {}", token.text, what));
  }

  std::string unused_name(std::string_view wanted) {
    std::string printed(wanted);
    for (std::size_t n = block_.names.size(); is_helper(printed) || !printed_names_.insert(printed).second;
         ++n)
      printed = fmt::format("{}_{}", wanted.substr(0, limits::kNameLength / 2), n);
    return printed;
  }

  /// Assigning to a name again makes a new variable, which is printed with a number after it.
  Var define(const Token& token) {
    refuse_reserved(token, "a variable");
    check_limit(block_.names.size() + 1, 4 * limits::kStatements, "variables");
    return variables_[token.text] = block_.add_variable(unused_name(token.text));
  }

  Var variable() {
    const Token token = name("a variable");
    if (const auto found = variables_.find(token.text); found != variables_.end()) return found->second;
    std::vector<std::string> known = block_.names;
    for (int i = 0; i < kDTypeCount; ++i) known.emplace_back(format_as(static_cast<DType>(i)));
    for (const Block& helper : helpers_) known.push_back(helper.helper_name);
    known.insert(known.end(), {"None", "True", "False"});
    known.insert(known.end(), option_words().begin(), option_words().end());
    fail(token, fmt::format("'{}' is not defined; the nearest name is '{}'", token.text,
                            nearest(token.text, known)));
  }

  Expr combine(Kind kind, Expr left, Expr right) const {
    return within_nesting_limit(Expr::binary(kind, std::move(left), std::move(right)));
  }

  Expr within_nesting_limit(Expr expr) const {
    check_limit(height_of(expr), limits::kNesting, "levels of nesting");
    return expr;
  }

  Expr product(int depth) {
    Expr left = operand(depth);
    while (at("*") || at("//") || at("%")) {
      const std::string_view symbol = take().text;
      const Kind kind = symbol == "*" ? Kind::Multiply : symbol == "%" ? Kind::Modulo : Kind::FloorDivide;
      left = combine(kind, std::move(left), operand(depth));
    }
    return left;
  }

  Expr operand(int depth) {
    check_limit(depth, limits::kNesting, "levels of nesting");
    if (token_.kind == Token::Kind::Number) return number("");
    if (token_.kind == Token::Kind::String) return string();
    if (accept("-")) {
      if (token_.kind == Token::Kind::Number) return number("-");
      if (accept("inf")) return -std::numeric_limits<double>::infinity();
      return combine(Kind::Subtract, 0, operand(depth + 1));
    }
    if (accept("(")) {
      Expr inner = expression(depth + 1);
      if (at(",")) fail(token_, "a list is written in square brackets, as in [2, 3]");
      expect(")");
      return inner;
    }
    if (accept("[")) {
      std::vector<Expr> items;
      items_until("]", [&] { items.push_back(expression(depth + 1)); });
      return within_nesting_limit(Expr::list(std::move(items)));
    }
    if (token_.kind != Token::Kind::Name) expected("an argument");
    if (ahead_.text == "(" && (at("min") || at("max") || at("complex"))) return function(depth);
    if (!variables_.contains("torch") && accept_prefix("torch")) return torch_constant();
    if (ahead_.text == "(" || ahead_.text == ".") {
      fail(token_, "an argument cannot call an operator; give the call a line and a name of its own");
    }
    if (is_helper(token_.text)) return Expr::word(std::string(take().text));
    if (!variables_.contains(token_.text)) {
      if (std::optional<Expr> constant = named_constant(token_.text)) {
        take();
        return *constant;
      }
    }
    return variable();
  }

  Expr torch_constant() {
    static const std::map<std::string_view, std::string_view> synonyms{
        {"half", "float16"}, {"float", "float32"}, {"double", "float64"},   {"short", "int16"},
        {"int", "int32"},    {"long", "int64"},    {"cfloat", "complex64"}, {"cdouble", "complex128"}};
    const auto synonym = synonyms.find(token_.text);
    const std::optional<Expr> constant =
        named_constant(synonym == synonyms.end() ? token_.text : synonym->second);
    if (!constant) refuse_python("'torch." + std::string(token_.text) + "'");
    take();
    return *constant;
  }

  Expr function(int depth) {
    const std::string_view called = take().text;
    expect("(");
    Expr left = expression(depth + 1);
    expect(",");
    Expr right = expression(depth + 1);
    expect(")");
    const Kind kind = called == "min" ? Kind::Min : called == "max" ? Kind::Max : Kind::Complex;
    return combine(kind, std::move(left), std::move(right));
  }

  Expr number(std::string_view sign) {
    const Token token = take();
    const std::string text = std::string(sign).append(token.text);
    const auto read = [&](auto value) -> Expr {
      const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
      if (error == std::errc::result_out_of_range) fail(token, "this number does not fit in 64 bits");
      if (error != std::errc() || *end != '\0') fail(token, fmt::format("'{:.40}' is not a number", text));
      return value;
    };
    return text.find_first_of(".eE") == std::string::npos ? read(std::int64_t{}) : read(double{});
  }

  Expr string() {
    const Token token = take();
    std::string text;
    for (std::string_view rest = token.text.substr(1, token.text.size() - 2); !rest.empty();) {
      const bool escape = rest[0] == '\\';
      const std::string digits(rest.substr(1, 3));
      unsigned code = 0;
      if (escape && digits.size() == 3 &&
          std::from_chars(digits.data(), digits.data() + 3, code, 8).ptr == digits.data() + 3 &&
          code < 0x80) {
        text += static_cast<char>(code);
        rest.remove_prefix(4);
        continue;
      }
      if (escape && !contains("\\\"'n", rest.substr(1, 1))) fail(token, "this string has an unknown escape");
      text += !escape ? rest[0] : rest[1] == 'n' ? '\n' : rest[1];
      rest.remove_prefix(escape ? 2 : 1);
    }
    return Expr::string(std::move(text));
  }

  Lexer lexer_;
  std::string_view file_;
  Token token_;
  Token ahead_;
  int version_ = 1;
  std::size_t statement_count_ = 0;
  std::vector<Block> helpers_;
  std::vector<std::size_t> numbers_returned_;  // Their places, in the latest call.
  Block block_;
  std::map<std::string_view, Var> variables_;
  std::set<std::string> printed_names_;
};

}  // namespace

Case parse_case(std::string_view text, std::string_view file) {
  if (text.size() > limits::kFileBytes) {
    throw InputError("{}: the file is larger than the limit of {} bytes", file, limits::kFileBytes);
  }
  return Parser(text, file).whole_case();
}

Expr parse_constant(std::string_view text) { return Parser(text, "<constant>").expression(); }

}  // namespace stridefuzz
