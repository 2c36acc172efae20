#include "corpus/format/lex.h"

#include "corpus/format/limits.h"
#include "support/text.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";  // What a case copied from a web page holds.

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_name(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_line_break(char c) { return c == '\n' || c == '\r'; }

}  // namespace

InputError error_at(std::string_view file, Position position, std::string_view cause) {
  return InputError("{}:{}:{}: {}", file, position.line, position.column, cause);
}

Lexer::Lexer(std::string_view text, std::string_view file) : text_(text), file_(file) {
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF") ||
      text_.substr(0, 2).find('\0') != std::string_view::npos) {
    throw error_at(file_, position(), "the file is UTF-16 or not text; save it as UTF-8");
  }
  if (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
}

std::vector<std::string> Lexer::take_comments() {
  std::vector<std::string> taken(comments_.begin(), comments_.end());
  comments_.clear();
  return taken;
}

Token Lexer::next() {
  for (skip_blanks(); at_ == text_.size() || is_line_break(peek()); skip_blanks()) {
    if (line_has_token_ && open_brackets_.empty()) {
      line_has_token_ = false;
      return {Token::Kind::EndOfLine, "", position(), indent_};
    }
    if (at_ == text_.size()) {
      if (!open_brackets_.empty())
        throw error_at(file_, open_brackets_.back(), "this bracket is never closed");
      return {Token::Kind::EndOfFile, "", position(), 0};
    }
    skip_line_break();
  }

  line_has_token_ = true;
  Token token{Token::Kind::Symbol, "", position(), indent_};
  const std::size_t start = at_;
  if (starts_name(peek())) {
    token.kind = Token::Kind::Name;
    while (starts_name(peek()) || is_digit(peek())) ++at_;
    if (at_ - start > limits::kNameLength) {
      throw error_at(file_, token.position,
                     fmt::format("a name is longer than the limit of {} characters", limits::kNameLength));
    }
  } else if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
    token.kind = Token::Kind::Number;
    skip_number();
  } else if (peek() == '"' || peek() == '\'') {
    token.kind = Token::Kind::String;
    skip_string();
  } else {
    skip_symbol();
  }
  token.text = text_.substr(start, at_ - start);
  return token;
}

void Lexer::skip_blanks() {
  for (;;) {
    const bool no_break_space = text_.substr(at_).starts_with(kNoBreakSpace);
    if (peek() != ' ' && peek() != '\t' && !no_break_space) break;
    if (!line_has_token_) indent_ += peek() == '\t' ? 8 - indent_ % 8 : 1;
    at_ += no_break_space ? kNoBreakSpace.size() : 1;
  }
  if (peek() != '#') return;
  at_ += peek(1) == ' ' ? 2 : 1;
  const std::size_t start = at_;
  while (at_ < text_.size() && !is_line_break(peek())) ++at_;
  comments_.push_back(text_.substr(start, at_ - start));
}

void Lexer::skip_line_break() {
  at_ += peek() == '\r' && peek(1) == '\n' ? 2 : 1;
  line_start_ = at_;
  ++line_;
  if (!line_has_token_) indent_ = 0;
}

void Lexer::skip_number() {
  // Letters are taken too, so that "1x" is one bad number and not a number and a name.
  while (is_digit(peek()) || starts_name(peek()) || peek() == '.') {
    const bool signed_exponent = (peek() == 'e' || peek() == 'E') && (peek(1) == '-' || peek(1) == '+');
    at_ += signed_exponent ? 2 : 1;
  }
}

void Lexer::skip_string() {
  const Position start = position();
  const char quote = text_[at_++];
  for (; peek() != quote; ++at_) {
    if (peek() == '\\') ++at_;
    if (at_ >= text_.size() || is_line_break(peek()))
      throw error_at(file_, start, "this string is never closed");
  }
  ++at_;
}

void Lexer::skip_symbol() {
  const char c = peek();
  if (!contains("()[],=:.@+-*/%", {&c, 1})) {
    throw error_at(file_, position(),
                   c > ' ' && c < 0x7f
                       ? fmt::format("unexpected character '{}'", c)
                       : fmt::format("unexpected byte 0x{:02X}; outside comments and strings a case is ASCII",
                                     static_cast<unsigned char>(c)));
  }
  if (c == '(' || c == '[') open_brackets_.push_back(position());
  if ((c == ')' || c == ']') && !open_brackets_.empty()) open_brackets_.pop_back();
  at_ += (c == ':' || c == '/') && peek(1) == c ? 2 : 1;
}

}  // namespace stridefuzz
