#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace stridefuzz {

/// Ignores the case of `path`. `extension` is in lower case, with its dot.
bool has_extension(std::string_view path, std::string_view extension);

/// The candidate that is fewest edits away from `word`, or "" when there are none.
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);

/// FNV-1a. Unlike std::hash it is the same in every build, so it may name files.
std::uint64_t stable_hash(std::string_view text);

struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;  // NOLINT(readability-identifier-naming)
};
/// It can be searched for a string_view.
template <typename Value>
using StringMap = std::unordered_map<std::string, Value, TextHash, std::equal_to<>>;

std::string_view first_line(std::string_view text);
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// A string literal that means `text` in a case and in Python and C++ alike.
std::string quoted_literal(std::string_view text);

/// `text` as the inside of a one-line comment that cannot end early or swallow the next line.
std::string comment_text(std::string_view text);

/// `word` as one word of a shell command.
std::string shell_word(std::string_view word);

/// The words of a command that is made of those.
std::vector<std::string> shell_words(std::string_view command);

/// Two digits for each byte, and back.
std::string to_hex(std::string_view bytes);
std::string from_hex(std::string_view hex);

/// "1 case", or "2 cases".
std::string counted(std::uint64_t count, std::string_view noun);

}  // namespace stridefuzz
