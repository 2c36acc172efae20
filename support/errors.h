#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string_view>
#include <utility>

namespace stridefuzz {

/// An exception whose message is written like a call to fmt::format.
class Error : public std::runtime_error {
 public:
  template <typename... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// The user's flags or files are wrong. The command exits with 2.
class InputError : public Error {
  using Error::Error;
};

/// The machine lacks something, or failed us. The command exits with 3.
class EnvironmentError : public Error {
 public:
  using Error::Error;
};

/// A bug of ours, which must never pass for a verdict.
class InternalError : public EnvironmentError {
 public:
  explicit InternalError(std::string_view what)
      : EnvironmentError("stridefuzz itself has failed: {}", what) {}
};

/// Work was given up, since time is over or the user has interrupted it.
class Cancelled : public EnvironmentError {
 public:
  Cancelled() : EnvironmentError("interrupted") {}
};

/// A target declines a program on purpose. It is counted, and is no finding.
class Refusal : public Error {
 public:
  using Error::Error;
};

}  // namespace stridefuzz
