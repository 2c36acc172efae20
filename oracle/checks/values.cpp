#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "oracle/checks/each.h"
#include "support/text.h"

namespace stridefuzz::oracle::checks {
namespace {

/// Above this, every float32 is whole, so a whole number need not be a count.
constexpr double kLargestCount = 1 << 23;

/// All NaNs are equal.
bool are_close(double want, double got, double tolerance) {
  return want == got || (std::isnan(want) && std::isnan(got)) || std::abs(want - got) <= tolerance ||
         std::isinf(tolerance);
}

bool has_a_zero_of_the_wrong_sign(const Elements& want, const Elements& got, std::size_t index) {
  if (want.has_fixed_sign.empty()) return false;
  const auto is_wrong = [&](std::size_t part, double a, double b) {
    return part < parts_of(want.dtype) && want.has_fixed_sign[index * parts_of(want.dtype) + part] &&
           a == 0 && b == 0 && std::signbit(a) != std::signbit(b);
  };
  return is_wrong(0, want[index].real(), got[index].real()) ||
         is_wrong(1, want[index].imag(), got[index].imag());
}

/// At most a dozen values, `focus` among them.
std::string excerpt(const Elements& elements, std::size_t focus) {
  constexpr std::size_t kShown = 12;
  const std::size_t first = focus < kShown ? 0 : focus - kShown / 2;
  const bool is_narrow = elements.dtype >= DType::Float16 && elements.dtype < DType::Float64;
  std::vector<std::string> shown(first > 0 ? 1 : 0, "...");
  for (std::size_t i = first; i < std::min(elements.size(), first + kShown); ++i) {
    const std::complex<double> value = elements[i];
    if (!elements.has_a_right_value(i)) {
      shown.emplace_back("?");
    } else {
      shown.push_back(is_complex(elements.dtype) ? fmt::format("{}{:+}j", value.real(), value.imag())
                      : is_narrow                ? fmt::to_string(static_cast<float>(value.real()))
                                                 : fmt::to_string(value.real()));
    }
  }
  if (first + kShown < elements.size()) shown.emplace_back("...");
  return fmt::format("[{}]", fmt::join(shown, ", "));
}

/// Deep in a half-precision model each element's bound is wide, but most errors are far smaller than the
/// largest. Returns the distance as a share of the norm.
std::optional<double> excessive_distance(const Elements& want, const Elements& got) {
  const double allowed = want.most_distance();
  if (std::isinf(allowed) || want.size() != got.size()) return std::nullopt;
  double squares = 0;
  double squared_errors = 0;
  for (std::size_t i = 0; i < want.size(); ++i) {
    if (!want.has_a_right_value(i) || !std::isfinite(std::abs(want[i]))) continue;
    squares += std::norm(want[i]);
    squared_errors += std::norm(got[i] - want[i]);
  }
  return std::sqrt(squared_errors) > allowed ? std::optional(std::sqrt(squared_errors / squares))
                                             : std::nullopt;
}

/// Compares as many elements as both have. `name` is called only if one differs.
template <typename Name>
Difference differs(const Elements& want, const Elements& got, const Name& name) {
  if (want.dtype == got.dtype && want.bytes == got.bytes) return std::nullopt;
  for (std::size_t i = 0; i < std::min(want.size(), got.size()); ++i) {
    if (agree(want, got, i)) continue;
    return fmt::format("{} differs at element {}: eager has {}, the target {}", name(), i, excerpt(want, i),
                       excerpt(got, i));
  }
  const std::optional<double> excess = excessive_distance(want, got);
  if (!excess) return std::nullopt;
  return fmt::format(
      "{} is {:.3g}% away from eager as a whole, which is more than rounding explains: eager has {}, the "
      "target {}",
      name(), 100 * *excess, excerpt(want, 0), excerpt(got, 0));
}

template <typename Name>
Difference differs(const TensorObservation& eager, const TensorObservation& target, const Name& name) {
  if (eager.sizes != target.sizes) return std::nullopt;  // That is for the check on sizes to say.
  if (eager.values.size() != target.values.size())
    return fmt::format("{} reaches outside its storage on the target", name());
  return differs(eager.values, target.values, name);
}

/// For a tensor that the check on sizes does not cover.
template <typename Name>
Difference differs_in_sizes_or_values(const TensorObservation& eager, const TensorObservation& target,
                                      const Name& name) {
  if (eager.sizes != target.sizes)
    return fmt::format("{} has sizes {} in eager, and {} on the target", name(), eager.sizes, target.sizes);
  return differs(eager, target, name);
}

Difference values_among(const Sides& sides, std::size_t from, std::size_t to) {
  return first_among(sides, from, to, [&](std::size_t place, const auto& eager, const auto& target) {
    return differs(eager, target, [&] { return sides.name(place); });
  });
}

/// In a model one fault spoils many tensors. The state from before the call has the first places, so the
/// last places are nearer to the cause, and are named first.
std::string others_that_differ(const Sides& sides) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> names;
  for (std::size_t place = sides.handles(); place-- > 0;) {
    if (values_among(sides, place, place + 1)) names.emplace_back(split(sides.name(place), ", ").front());
  }
  names.pop_back();
  const std::size_t count = names.size();
  names.resize(std::min(count, kMostNamed));
  if (count > kMostNamed) names.push_back(fmt::format("and {} more", count - kMostNamed));
  return count == 0 ? "" : fmt::format(". Also wrong: {}", fmt::join(names, ", "));
}

/// The first difference that `at(leaf, eager, target)` finds, after `after` and then at the end.
template <typename At>
Difference first_gradient(const Sides& sides, const At& at) {
  for (const auto list : {&Observation::gradients_by_after, &Observation::gradients}) {
    const std::vector<Gradient>& want = sides.eager.*list;
    const std::vector<Gradient>& got = sides.target.*list;
    for (std::size_t i = 0; want.size() == got.size() && i < want.size(); ++i) {
      if (Difference difference = at(want[i].leaf, want[i].values, got[i].values)) return difference;
    }
  }
  return std::nullopt;
}

}  // namespace

bool agree(const Elements& want, const Elements& got, std::size_t index) {
  if (!want.has_a_right_value(index)) return true;
  if (has_a_zero_of_the_wrong_sign(want, got, index)) return false;
  if (want.dtype == got.dtype && want.dtype <= DType::Int64)
    return std::equal(want.data(index), want.data(index + 1), got.data(index));
  const auto tolerance = [&](std::size_t part) -> double {
    if (want.tensor_tolerance)
      return std::isfinite(std::abs(want[index])) ? want.tensor_tolerance->at(std::abs(want[index])) : 0;
    return want.tolerance.empty() || part >= parts_of(want.dtype)
               ? 0
               : want.tolerance[index * parts_of(want.dtype) + part];
  };
  return are_close(want[index].real(), got[index].real(), tolerance(0)) &&
         are_close(want[index].imag(), got[index].imag(), tolerance(1));
}

bool agree(const PlainValue& want, const PlainValue& got, const TensorTolerance& tensor_tolerance) {
  const double* a = std::get_if<double>(&want);
  const double* b = std::get_if<double>(&got);
  if (a == nullptr || b == nullptr) return want == got;
  const bool are_whole = *a == std::trunc(*a) && *b == std::trunc(*b);
  return are_close(*a, *b, are_whole && std::abs(*a) < kLargestCount ? 0 : tensor_tolerance.at(std::abs(*a)));
}

Difference values(const Sides& sides) {
  const Difference first = values_among(sides, 0, sides.handles());
  return first && !sides.eager.names.empty() ? *first + others_that_differ(sides) : first;
}

Difference base_values(const Sides& sides) {
  return values_among(sides, sides.handles(), 2 * sides.handles());
}

Difference input_storages(const Sides& sides) {
  for (std::size_t i = 0; i < sides.inputs(); ++i) {
    const auto name = [&] { return sides.storage_name(i); };
    if (Difference difference = differs(sides.eager.inputs[i].storage, sides.target.inputs[i].storage, name))
      return difference;
  }
  return std::nullopt;
}

/// A backward that reuses a buffer which the caller still holds shows only here.
Difference later_values(const Sides& sides) {
  for (std::size_t i = 0; i < std::min(sides.eager.at_end.size(), sides.target.at_end.size()); ++i) {
    const auto name = [&] { return "after all that follows the call, " + sides.name(i); };
    const Ints& want = sides.eager.at_end[i].sizes;
    const Ints& got = sides.target.at_end[i].sizes;
    if (want != got && sides.eager.tensors[i].sizes == sides.target.tensors[i].sizes)
      return fmt::format("{} has sizes {} in eager, and {} on the target", name(), want, got);
    if (Difference difference = differs(sides.eager.at_end[i], sides.target.at_end[i], name))
      return difference;
  }
  for (std::size_t i = 0; i < std::min(sides.eager.yielded.size(), sides.target.yielded.size()); ++i) {
    const auto name = [&] { return fmt::format("tensor {} that a returned iterator yields", i); };
    const TensorObservation& want = sides.eager.yielded[i];
    const TensorObservation& got = sides.target.yielded[i];
    if (Difference difference = differs_in_sizes_or_values(want, got, name)) return difference;
  }
  if (!sides.eager.finished_after || !sides.target.finished_after) return std::nullopt;
  const auto& want = sides.eager.extras;
  const auto& got = sides.target.extras;
  if (want.size() != got.size())
    return fmt::format("after returns {} tensors in eager, and {} on the target", want.size(), got.size());
  for (std::size_t i = 0; i < want.size(); ++i) {
    const auto name = [&] { return sides.subjects.emplace_back(fmt::format("result {} of after", i)); };
    if (!want[i].present || !got[i].present) continue;  // A Python program's `.grad` that is None.
    if (Difference difference = differs_in_sizes_or_values(want[i], got[i], name)) return difference;
  }
  return std::nullopt;
}

Difference state(const Sides& sides) {
  const auto text = [](const PlainValue& value) {
    return std::visit([](const auto& content) { return fmt::to_string(content); }, value);
  };
  for (const auto& [path, want] : sides.eager.state) {
    const auto got = sides.target.state.find(path);
    if (got == sides.target.state.end()) continue;
    if (!agree(want, got->second, sides.eager.number_tolerance))
      return fmt::format("{} is {} in eager, and {} on the target", path, text(want), text(got->second));
  }
  for (const auto& [path, want] : sides.eager.state) {
    if (!sides.target.state.contains(path))
      return fmt::format("{} is {} in eager, and missing on the target", path, text(want));
  }
  for (const auto& [path, got] : sides.target.state) {
    // A compiler may leave private marks on what it has seen.
    if (!sides.eager.state.contains(path) && !contains(path, "._"))
      return fmt::format("{} is missing in eager, and {} on the target", path, text(got));
  }
  return std::nullopt;
}

/// A gradient of None counts as zeros here.
Difference gradients(const Sides& sides) {
  return first_gradient(sides, [&](const std::string& leaf, const auto& want, const auto& got) -> Difference {
    if (!want && !got) return std::nullopt;
    const Elements& some = want ? *want : *got;
    const Elements zeros{some.dtype, std::string(want && got ? 0 : some.bytes.size(), '\0')};
    const bool runs_on = !sides.eager.stopped.empty() && sides.target.stopped.empty();
    const auto name = [&] {
      sides.subjects.push_back(leaf);
      return fmt::format("{}the gradient of {}{}",
                         runs_on ? "eager's backward raises after a write, but the target's runs, and " : "",
                         leaf, sides.annotated_statements());
    };
    if (got && got->size() != some.size())
      return fmt::format("{} has {} elements in eager, and {} on the target", name(), some.size(),
                         got->size());
    return differs(want ? *want : zeros, got ? *got : zeros, name);
  });
}

Difference gradient_presence(const Sides& sides) {
  return first_gradient(sides, [](const std::string& leaf, const auto& want, const auto& got) -> Difference {
    if (want.has_value() == got.has_value()) return std::nullopt;
    return fmt::format("the gradient of {} is None {}", leaf, only_in(!want.has_value()));
  });
}

Difference backward_stops(const Sides& sides) {
  if (sides.eager.stopped.empty() || !sides.target.stopped.empty()) return std::nullopt;
  return fmt::format("the target's backward runs where eager's raises: {}", sides.eager.stopped);
}

}  // namespace stridefuzz::oracle::checks
