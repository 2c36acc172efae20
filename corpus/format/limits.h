#pragma once

#include <cstddef>
#include <cstdint>

/// What a case may ask for. docs/case-format.md lists the same numbers.
namespace stridefuzz::limits {

inline constexpr std::size_t kFileBytes = std::size_t{4} << 20;
inline constexpr int kNesting = 64;
inline constexpr std::size_t kStatements = 20'000;
inline constexpr std::size_t kCalls = 256;
inline constexpr std::size_t kHelpers = 64;
inline constexpr std::size_t kHelperRuns = 1000;
inline constexpr std::size_t kNameLength = 200;
inline constexpr std::int64_t kRank = 16;
inline constexpr std::int64_t kElements = std::int64_t{1} << 24;
inline constexpr std::size_t kLiveBytes = std::size_t{2} << 30;

}  // namespace stridefuzz::limits
