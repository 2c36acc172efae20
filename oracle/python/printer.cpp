#include "oracle/python/printer.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "corpus/format/edit.h"
#include "oracle/eager/schema.h"
#include "oracle/python/spelling.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Shape = PythonExpression::Shape;

/// The names of one Python function. None may hide what its statements refer to.
class Names {
 public:
  std::string fresh(std::string name) {
    if (name.starts_with("__")) name = "v" + name;
    while (is_python_keyword(name) || !taken_.insert(name).second) name += "_";
    return name;
  }

 private:
  std::set<std::string> taken_{"torch",   "aten",    "min",  "max",    "float",
                               "complex", "getattr", "args", "outputs"};
};

class BlockWriter {
 public:
  /// Only `fn` is compiled, so only there does the case choose the spelling.
  BlockWriter(const Block& block, bool is_fn, const std::string& device, Names& names)
      : block_(block),
        is_fn_(is_fn),
        names_(names),
        values_(block.names.size()),
        readers_(block.names.size()),
        speller_([this](Var var) { return values_[index_of(var)]; }, device) {
    for (std::size_t i = 0; i < block.parameters; ++i) values_[i] = {names.fresh(block.names[i])};
    for (std::size_t i = 0; i < block.statements.size(); ++i) {
      for (const Var var : uses_of(block.statements[i])) readers_[index_of(var)].push_back(i);
    }
    for (const Var var : block.returns) readers_[index_of(var)].push_back(block.statements.size());
  }
  BlockWriter(const BlockWriter&) = delete;
  BlockWriter& operator=(const BlockWriter&) = delete;

  std::string parameters() const {
    std::vector<std::string> names;
    names.reserve(block_.parameters);
    for (std::size_t i = 0; i < block_.parameters; ++i) names.push_back(values_[i].text);
    return fmt::to_string(fmt::join(names, ", "));
  }

  std::string body() {
    for (std::size_t i = 0; i < block_.statements.size(); ++i) write(i);
    return text_;
  }

  /// A lone result gets a comma if it must be a tuple.
  std::string returned(bool as_tuple) const {
    std::vector<std::string> texts;
    texts.reserve(block_.returns.size());
    for (const Var var : block_.returns) texts.push_back(values_[index_of(var)].text);
    return fmt::format("{}{}", fmt::join(texts, ", "), as_tuple && texts.size() == 1 ? "," : "");
  }

 private:
  PythonExpression spell(const Statement& statement) {
    if (const auto builtin = speller_.as_builtin(statement, statement.op == "tensor" ? tensors_made_++ : 0))
      return *builtin;
    // Dynamo treats the ATen spelling of a size as it does the usual one, which old releases need.
    // Only the ATen spelling of set_ takes a source of another dtype.
    const bool as_users_do = (!is_fn_ && statement.name() != "set_") ||
                             statement.spelling == Spelling::Python || statement.op.starts_with("sym_");
    const std::optional<PythonExpression> usual =
        as_users_do ? speller_.as_users_do(statement) : std::nullopt;
    return usual ? *usual : speller_.as_aten(statement);
  }

  /// Whether the result can be computed where it is used, and need not be named.
  bool can_wait(std::size_t index, const PythonExpression& value) const {
    constexpr std::size_t kLongest = 44;
    const Statement& statement = block_.statements[index];
    if (statement.results.size() != 1 || value.text.size() > kLongest || value.text.starts_with("aten.") ||
        uses_autograd(statement.op))
      return false;
    const Schema& schema = *find_schema(statement.op);
    const std::vector<std::size_t>& readers = readers_[index_of(statement.results[0])];
    if (!schema.is_pure() || schema.returns[0].list || readers.size() != 1) return false;
    for (std::size_t i = index + 1; i < block_.statements.size(); ++i) {
      const Statement& later = block_.statements[i];
      if (later.scope != statement.scope || uses_autograd(later.op)) return false;
      if (i == readers[0] && !find_schema(later.op)->is_pure()) return true;
      // The reader may wait in turn, and is held to the same rule.
      if (i == readers[0] || !find_schema(later.op)->is_pure()) return i == readers[0];
    }
    return statement.scope == Scope();
  }

  void write(std::size_t index) {
    const Statement& statement = block_.statements[index];
    const PythonExpression value = spell(statement);
    if (can_wait(index, value)) {
      values_[index_of(statement.results[0])] = value;
      return;
    }
    if (statement.scope != open_scope_ && statement.scope != Scope()) open(statement.scope);
    open_scope_ = statement.scope;
    std::vector<std::string> names;
    for (const Var var : statement.results)
      values_[index_of(var)] = {names.emplace_back(names_.fresh(block_.name(var)))};
    std::string targets = fmt::to_string(fmt::join(names, ", "));
    if (names.size() == 1 && find_schema(statement.op)->returns[0].list) targets = "(" + targets + ",)";
    text_ += fmt::format("{}{}{}{}\n", open_scope_ == Scope() ? "    " : "        ", targets,
                         names.empty() ? "" : " = ", value.text);
  }

  void open(const Scope& scope) {
    std::vector<std::string> managers(scope.no_grad ? 1 : 0, "torch.no_grad()");
    for (const Var var : scope.preserved) {
      managers.push_back(
          fmt::format("torch.autograd._unsafe_preserve_version_counter({})", values_[index_of(var)].text));
    }
    text_ += fmt::format("    with {}:\n", fmt::join(managers, ", "));
  }

  const Block& block_;
  bool is_fn_;
  Names& names_;
  std::vector<PythonExpression> values_;
  std::vector<std::vector<std::size_t>> readers_;
  PythonSpeller speller_;
  std::string text_;
  Scope open_scope_;
  std::int64_t tensors_made_ = 0;
};

std::string with_return(const std::string& body, const std::string& returned) {
  return !returned.empty() ? body + "    return " + returned + "\n" : body.empty() ? "    pass\n" : body;
}

std::string print_fn(const Case& program, const std::string& device) {
  Names names;
  BlockWriter writer(program.fn, true, device, names);
  const std::string body = writer.body();
  return fmt::format("def fn({}):\n{}", writer.parameters(),
                     with_return(body, writer.returned(program.after.has_value())));
}

std::string print_calls(const Case& program, const std::string& device) {
  Names names;
  std::string body;
  std::vector<std::string> tuples;
  for (Block call : program.calls) {
    const char letter = "xyzuvw"[tuples.size() % 6];
    for (std::string& name : call.names) name[0] = tuples.empty() || name[0] != 'x' ? name[0] : letter;
    BlockWriter writer(call, false, device, names);
    body += writer.body();
    tuples.push_back("(" + writer.returned(true) + ")");
  }
  constexpr std::size_t kLineLength = 88;
  const std::string one_line = fmt::format("[{}]", fmt::join(tuples, ", "));
  const bool fits = one_line.size() <= kLineLength || tuples.size() == 1;
  return "def calls():\n" +
         with_return(
             body, fits ? one_line : fmt::format("[\n        {},\n    ]", fmt::join(tuples, ",\n        ")));
}

std::string print_after(const Block& after, const std::string& device) {
  Names names;
  BlockWriter writer(after, false, device, names);
  const std::string unpacking = after.parameters == 0
                                    ? ""
                                    : fmt::format("    {}{} = *args, *outputs\n", writer.parameters(),
                                                  after.parameters == 1 ? "," : "");
  const std::string body = unpacking + writer.body();
  return "def after(args, outputs):\n" + with_return(body, writer.returned(true));
}

}  // namespace

std::string print_python(const Case& program, const std::string& device) {
  std::string functions = print_fn(program, device) + "\n\n" + print_calls(program, device);
  if (program.after) functions += "\n\n" + print_after(*program.after, device);
  const std::string settings = std::string(contains(functions, "aten.") ? "aten = torch.ops.aten\n" : "") +
                               (program.dynamic ? "DYNAMIC = True\n" : "");
  return "import torch\n\n" + settings + (settings.empty() ? "\n" : "\n\n") + functions;
}

}  // namespace stridefuzz::oracle
