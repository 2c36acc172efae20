#include "oracle/targets/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Words = std::vector<std::string>;

/// Calls `visit(flag, member)` for each option that the command line can set.
template <typename Visit>
void for_each_flag(const Visit& visit) {
  visit("--target", &TargetOptions::name);
  visit("--python", &TargetOptions::python);
  visit("--pass", &TargetOptions::pass);
  visit("--stage", &TargetOptions::stage);
  visit("--baseline-python", &TargetOptions::baseline_python);
  visit("--timeout", &TargetOptions::timeout);
  visit("--memory", &TargetOptions::megabytes);
  visit("--device", &TargetOptions::device);
  visit("--mode", &TargetOptions::mode);
  visit("--option", &TargetOptions::compile_options);
  visit("--rtol", &TargetOptions::rtol);
  visit("--atol", &TargetOptions::atol);
  visit("--library", &TargetOptions::libraries);
  visit("--skip-check", &TargetOptions::skipped_checks);
  visit("--accept", &TargetOptions::accepted);
  visit("--disable-pass", &TargetOptions::disabled_passes);
  visit("--strict", &TargetOptions::strict);
  visit("--compiled-autograd", &TargetOptions::compiled_autograd);
  visit("--drop-lone-base", &TargetOptions::drop_lone_base);
  visit("--no-recompute", &TargetOptions::no_recompute);
  visit("--no-donation", &TargetOptions::no_donation);
}

void write_flag(Words& words, const char* flag, const std::string& value) {
  if (!value.empty()) words.insert(words.end(), {flag, value});
}
void write_flag(Words& words, const char* flag, double value) {
  write_flag(words, flag, fmt::to_string(value));
}
void write_flag(Words& words, const char* flag, bool /*is_on*/) { words.emplace_back(flag); }
void write_flag(Words& words, const char* flag, const Words& values) {
  for (const std::string& value : values) write_flag(words, flag, value);
}

void read_flag(const Words& words, std::size_t& at, std::string& value) { value = words.at(++at); }
void read_flag(const Words& words, std::size_t& at, double& value) { value = std::stod(words.at(++at)); }
void read_flag(const Words& /*words*/, std::size_t& /*at*/, bool& is_on) { is_on = true; }
void read_flag(const Words& words, std::size_t& at, Words& values) { values.push_back(words.at(++at)); }

}  // namespace

bool TargetOptions::has_fx_pass() const {
  return contains(pass, ":") &&
         (has_extension(source_of_pass(), ".py") || !(contains(pass, "/") || has_extension(pass, ".so")));
}

TargetOptions TargetOptions::only_what_names_code() const {
  static const std::regex plain_setting(R"([\w.]{1,99}=(true|false|none|-?\d{1,20}(\.\d{1,20})?))",
                                        std::regex::icase);
  const bool is_users = name.starts_with("python:") || std::ranges::count(name, ':') > 1;
  const bool is_builtin_pass = pass.find_first_of("./:") == std::string::npos;
  TargetOptions code{.name = is_users ? name : "",
                     .libraries = libraries,
                     .python = python,
                     .pass = is_builtin_pass ? "" : pass,
                     .baseline_python = baseline_python};
  // The text of a setting may be a compiler's path, or end up in generated code.
  std::ranges::copy_if(compile_options, std::back_inserter(code.compile_options),
                       [](const std::string& option) { return !std::regex_match(option, plain_setting); });
  return code;
}

std::vector<std::string> TargetOptions::arguments() const {
  const TargetOptions usual{.name = ""};
  Words words;
  for_each_flag([&](const char* flag, auto member) {
    if (this->*member != usual.*member) write_flag(words, flag, this->*member);
  });
  return words;
}

TargetOptions TargetOptions::from_flags(std::string_view flags) try {
  const Words words = shell_words(flags);
  TargetOptions options;
  for (std::size_t at = 0; at < words.size(); ++at) {
    bool is_known = false;
    for_each_flag([&, word = words[at]](const char* flag, auto member) {
      if (word != flag) return;
      is_known = true;
      read_flag(words, at, options.*member);
    });
    if (!is_known) throw InputError("'{}' is no flag of a target", words[at]);
  }
  return options;
} catch (const std::logic_error&) {
  throw InputError("a flag has no value that fits it, in: {}", flags);
}

std::string TargetOptions::flags() const {
  std::vector<std::string> words = arguments();
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::to_string(fmt::join(words, " "));
}

}  // namespace stridefuzz::oracle
