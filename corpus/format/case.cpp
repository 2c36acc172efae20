#include "corpus/format/case.h"

#include <cmath>

namespace stridefuzz {

Expr Expr::string(std::string text) {
  Expr expr;
  expr.kind = Kind::String;
  expr.text = std::move(text);
  return expr;
}

Expr Expr::word(std::string text) {
  Expr expr = string(std::move(text));
  expr.kind = Kind::Word;
  return expr;
}

Expr Expr::list(std::vector<Expr> items) {
  Expr expr;
  expr.kind = Kind::List;
  expr.items = std::move(items);
  return expr;
}

Expr Expr::binary(Kind kind, Expr left, Expr right) {
  Expr expr;
  expr.kind = kind;
  expr.items.push_back(std::move(left));
  expr.items.push_back(std::move(right));
  return expr;
}

bool Expr::operator==(const Expr& other) const {
  const bool same_real = (real == other.real && std::signbit(real) == std::signbit(other.real)) ||
                         (std::isnan(real) && std::isnan(other.real));
  return kind == other.kind && integer == other.integer && same_real && text == other.text &&
         items == other.items;
}

const std::vector<std::string>& option_words() {
  static const std::vector<std::string> words{"contiguous_format", "preserve_format", "channels_last",
                                              "channels_last_3d",  "strided",         "cpu"};
  return words;
}

const Expr* Statement::keyword(std::string_view name) const {
  for (const Keyword& keyword : keywords) {
    if (keyword.name == name) return &keyword.value;
  }
  return nullptr;
}

Var Block::append(std::string op, std::vector<Expr> arguments, std::vector<Keyword> keywords) {
  const Var result = add_variable("");
  statements.push_back({std::move(op), std::move(arguments), std::move(keywords), {result}});
  return result;
}

Var Block::add_variable(std::string name) {
  names.push_back(std::move(name));
  return static_cast<Var>(names.size() - 1);
}

}  // namespace stridefuzz
