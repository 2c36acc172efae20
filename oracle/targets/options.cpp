#include "oracle/targets/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <regex>

#include "support/text.h"

namespace stridefuzz::oracle {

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
  const TargetOptions usual;
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) words.insert(words.end(), {flag, value});
  };
  add("--target", name);
  add("--python", python);
  add("--pass", pass);
  add("--stage", stage);
  add("--baseline-python", baseline_python);
  if (timeout != usual.timeout) add("--timeout", fmt::to_string(timeout));
  if (megabytes != usual.megabytes) add("--memory", fmt::to_string(megabytes));
  if (device != usual.device) add("--device", device);
  add("--mode", mode);
  for (const std::string& option : compile_options) add("--option", option);
  if (rtol >= 0) add("--rtol", fmt::to_string(rtol));
  if (atol >= 0) add("--atol", fmt::to_string(atol));
  for (const std::string& library : libraries) add("--library", library);
  for (const std::string& check : skipped_checks) add("--skip-check", check);
  for (const std::string& disabled : disabled_passes) add("--disable-pass", disabled);
  for (const auto& [on, flag] : {std::pair{strict, "--strict"},
                                 {compiled_autograd, "--compiled-autograd"},
                                 {drop_lone_base, "--drop-lone-base"},
                                 {no_recompute, "--no-recompute"},
                                 {no_donation, "--no-donation"}}) {
    if (on) words.emplace_back(flag);
  }
  return words;
}

std::string TargetOptions::flags() const {
  std::vector<std::string> words = arguments();
  std::ranges::transform(words, words.begin(), shell_word);
  return fmt::to_string(fmt::join(words, " "));
}

}  // namespace stridefuzz::oracle
