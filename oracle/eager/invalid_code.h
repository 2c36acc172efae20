#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "support/errors.h"

namespace stridefuzz::oracle {

/// Why a case is invalid. docs/oracle.md has a row for each.
enum class InvalidCode : std::uint8_t {
  None,
  Rejected,
  Limit,
  UnsupportedTensor,
  OverlappingDestination,
  ReadWhileWritten,
  RepeatedIndex,
  Tie,
  UndefinedMemory,
  Random,
  OutOfRange,
  Pole,
  Margin,
  ReshapedLeaf,
  Layout,
  EagerBug,
  EagerCrash,
  Restriction,
  Device,
  Kernel,
};

/// The reason for InvalidCode::Device.
inline std::string unlike_the_cpu(std::string_view how) {
  return fmt::format("CUDA eager, taken as the target, fails against eager on the CPU: {:.300}", how);
}

inline constexpr std::array<std::string_view, static_cast<int>(InvalidCode::Kernel) + 1> kInvalidCodes{
    "",
    "rejected",
    "limit",
    "unsupported-tensor",
    "overlapping-destination",
    "read-while-written",
    "repeated-index",
    "tie",
    "undefined-memory",
    "random",
    "out-of-range",
    "pole",
    "margin",
    "reshaped-leaf",
    "layout",
    "eager-bug",
    "eager-crash",
    "restriction",
    "device",
    "kernel"};

inline std::string_view format_as(InvalidCode invalid_code) {
  return kInvalidCodes[static_cast<int>(invalid_code)];
}

/// A case has no one right result. Nothing else makes a case invalid.
class IllDefined : public Error {
 public:
  template <typename... Args>
  IllDefined(InvalidCode why, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), invalid_code(why) {}

  InvalidCode invalid_code;
};

/// The sanitizer has stopped a Triton kernel of a user's operator.
class KernelFault : public IllDefined {
 public:
  KernelFault(std::string of_kind, const std::string& message)
      : IllDefined(InvalidCode::Kernel, "{}", message), kind(std::move(of_kind)) {}

  std::string kind;
};

/// The code behind what a statement has thrown. Any other exception means that eager rejects it.
inline InvalidCode invalid_code_in(const std::exception& error) {
  const auto* ill_defined = dynamic_cast<const IllDefined*>(&error);
  return ill_defined != nullptr ? ill_defined->invalid_code : InvalidCode::Rejected;
}

/// The first line of what was thrown. Asking a c10::Error for its backtrace takes milliseconds.
std::string message_of(const std::exception& error);

/// Runs code of the oracle's amid eager's, so that its own exceptions are not taken for eager's.
template <typename Step>
auto as_our_own(const Step& step) {
  try {
    return step();
  } catch (const IllDefined&) {
    throw;
  } catch (const EnvironmentError&) {
    throw;
  } catch (const std::exception& error) {
    throw InternalError(message_of(error));
  }
}

}  // namespace stridefuzz::oracle
