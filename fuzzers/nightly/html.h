#pragma once

#include <fmt/format.h>
#include <string>
#include "support/json.h"
#include "support/markup.h"

namespace stridefuzz::fuzzers {

/// Text that is markup already, so that nothing else gets into a page unescaped.
class Html {
 public:
  /// Only for our own templates.
  static Html trusted(std::string markup) {
    Html result;
    result.text_ = std::move(markup);
    return result;
  }

  Html& operator+=(const Html& more) {
    text_ += more.text_;
    return *this;
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

inline const std::string& as_markup(const Html& value) { return value.text(); }

template <typename Value>
std::string as_markup(const Value& value) {
  if constexpr (std::is_same_v<Value, Json>) {
    return xml_text(value.is_string() ? value.template get<std::string>()
                    : value.is_null() ? ""
                                      : dump(value));
  } else {
    return xml_text(fmt::to_string(value));
  }
}

/// Like fmt::format on a literal, but each value that is not Html is escaped.
template <typename... Values>
Html html(const char* markup, const Values&... values) {
  return Html::trusted(fmt::format(fmt::runtime(markup), as_markup(values)...));
}

}  // namespace stridefuzz::fuzzers
