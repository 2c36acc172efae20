#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "corpus/format/case.h"
#include "support/errors.h"

namespace stridefuzz {

/// "FILE:LINE:COLUMN: cause"
InputError error_at(std::string_view file, Position position, std::string_view cause);

struct Token {
  enum class Kind : std::uint8_t { Name, Number, String, Symbol, EndOfLine, EndOfFile };
  Kind kind = Kind::EndOfFile;
  std::string_view text;
  Position position;
  int indent = 0;  // Of the line that it stands on, with a tab stop every eight columns.
};

/// Cuts a case into tokens on demand. Blank lines, comments and line breaks inside brackets vanish.
class Lexer {
 public:
  Lexer(std::string_view text, std::string_view file);

  Token next();
  /// The comments passed since the last call.
  std::vector<std::string> take_comments();

 private:
  char peek(std::size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  Position position() const { return {line_, static_cast<int>(at_ - line_start_) + 1}; }
  void skip_blanks();
  void skip_line_break();
  void skip_number();
  void skip_string();
  void skip_symbol();

  std::string_view text_;
  std::string_view file_;
  std::size_t at_ = 0;
  std::size_t line_start_ = 0;
  int line_ = 1;
  int indent_ = 0;
  bool line_has_token_ = false;
  std::vector<Position> open_brackets_;
  std::vector<std::string_view> comments_;
};

}  // namespace stridefuzz
