#include "support/markup.h"

#include <fmt/format.h>

#include "support/json.h"
#include "support/text.h"

namespace stridefuzz {

std::string fenced(std::string_view text, std::string_view language) {
  std::string fence = "```";
  while (contains(text, fence)) fence += '`';
  return fmt::format("{0}{1}\n{2}{3}{0}\n", fence, language, text, text.ends_with('\n') ? "" : "\n");
}

std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char c : first_line(text))
    escaped += contains("\\`*_[]<>&!|#~$", {&c, 1}) ? std::string{'\\', c} : std::string{c};
  return escaped;
}

std::string url_text(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    escaped +=
        std::isalnum(byte) != 0 || contains("/._-", {&c, 1}) ? std::string{c} : fmt::format("%{:02X}", byte);
  }
  return escaped;
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  // The round trip through JSON replaces invalid UTF-8. XML has no way to write most control characters.
  for (const char c : Json::parse(dump(text)).get<std::string>()) {
    const bool is_forbidden = static_cast<unsigned char>(c) < 0x20 && c != '\n' && c != '\t';
    escaped += is_forbidden                  ? "?"
               : contains("<>&\"'", {&c, 1}) ? fmt::format("&#{};", static_cast<int>(c))
                                             : std::string{c};
  }
  return escaped;
}

}  // namespace stridefuzz
