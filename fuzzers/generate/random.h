#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <utility>
#include <vector>

namespace stridefuzz::fuzzers {

/// SplitMix64. The standard distributions differ between libraries, and a seed must not.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) { state_ = next(); }

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  double fraction() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  bool chance(double probability) { return fraction() < probability; }
  std::size_t index(std::size_t count) { return count == 0 ? 0 : next() % count; }
  /// Both ends included; `low` when there is nothing between them.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return high <= low ? low : low + static_cast<std::int64_t>(index(high - low + 1));
  }

  template <typename T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[index(options.size())];
  }
  template <typename Range>
  decltype(auto) pick(Range& options) {
    return options[index(std::size(options))];
  }

  template <typename Range, typename Weight>
  const auto& pick(const Range& options, const Weight& weight) {
    double left = 0;
    for (const auto& option : options) left += std::invoke(weight, option);
    left *= fraction();
    for (const auto& option : options) {
      left -= std::invoke(weight, option);
      if (left < 0) return option;
    }
    return *std::begin(options);
  }

  template <typename T>
  void shuffle(std::vector<T>& items) {
    for (std::size_t count = items.size(); count > 1; --count)
      std::swap(items[count - 1], items[index(count)]);
  }

 private:
  std::uint64_t state_;
};

}  // namespace stridefuzz::fuzzers
