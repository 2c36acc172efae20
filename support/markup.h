#pragma once

#include <string>
#include <string_view>

// Users' text inside a document stays text.
namespace stridefuzz {

/// A block of code in Markdown, with a fence that the text cannot close.
std::string fenced(std::string_view text, std::string_view language = "");

/// The first line of `text`, with nothing in it that Markdown would obey.
std::string markdown_text(std::string_view text);

/// For XML and HTML, between tags or in an attribute.
std::string xml_text(std::string_view text);

/// A path as part of a URL.
std::string url_text(std::string_view path);

}  // namespace stridefuzz
