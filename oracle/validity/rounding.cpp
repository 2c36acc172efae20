#include "oracle/validity/rounding.h"

#include <algorithm>
#include <bit>
#include <cfloat>

#include "oracle/eager/invalid_code.h"
#include "oracle/validity/families.h"

namespace stridefuzz::oracle {
namespace {

/// The size of one rounding, in a computation with so many digits.
struct Roundoff {
  Roundoff(int precision, Subnormals subnormals)
      : unit(unit_of(precision)),
        accumulator(unit_of(std::max(precision, FLT_MANT_DIG))),
        // A few of the least steps. bfloat16 has float32's range with fewer digits, and stands for both.
        underflow(precision == precision_of(DType::Float16) ? 0x1p-23
                  : precision >= DBL_MANT_DIG               ? 0x1p-1070
                  : subnormals == Subnormals::Kept          ? 0x1p-130
                                                            : FLT_MIN) {}

  /// Half precision computes in float32 and rounds once, so it is held to its true unit. Wider types get
  /// four, which is what vectorized math libraries promise. float64 counts as 44 digits, since the runs that
  /// measure it have only 53.
  static double unit_of(int precision) {
    return precision < FLT_MANT_DIG ? std::ldexp(1, -precision) : std::ldexp(4, -std::min(precision, 44));
  }

  double unit;         // Relative.
  double accumulator;  // Likewise, for what is kept between the steps of one operator.
  double underflow;    // Absolute.
};

double error_at(const Operand& operand, std::size_t index) {
  return operand.is_rounded() ? operand.errors[index] : 0;
}

/// Which way part `index` of an operand is moved: 1 or -1.
using Direction = std::function<double(const Operand& operand, std::size_t index, double value)>;

double sign_from(std::uint64_t bit) { return (bit & 1) == 0 ? 1 : -1; }

/// Every choice of one direction for each of the `moved` arguments, and another for its imaginary parts.
std::vector<Direction> corners(const Operands& operands,
                               const std::function<bool(const Operand&)>& is_moved) {
  constexpr int kMostBits = 5;
  std::map<std::size_t, int> first_bits;
  int bits = 0;
  for (const Operand& operand : operands) {
    if (is_moved(operand) && first_bits.try_emplace(operand.slot, bits).second)
      bits += static_cast<int>(parts_of(operand.dtype));
  }
  std::vector<Direction> all;
  for (unsigned corner = 0; corner < 1U << std::min(bits, kMostBits); ++corner) {
    all.emplace_back([=](const Operand& operand, std::size_t index, double) {
      const auto first = first_bits.find(operand.slot);
      return first == first_bits.end()
                 ? 0
                 : sign_from(corner >> (first->second + index % parts_of(operand.dtype)) % kMostBits);
    });
  }
  return all;
}

/// For an operator that mixes elements, which has too many corners. Softmax, say, ignores a common shift.
std::vector<Direction> scattered_directions() {
  constexpr std::uint64_t kRandomDirections = 5;
  std::vector<Direction> all{
      [](const Operand&, std::size_t, double) { return 1; },
      [](const Operand&, std::size_t, double) { return -1; },
      [](const Operand&, std::size_t, double value) { return std::copysign(1, value); }};
  for (const std::uint64_t mask : {1, 2, 3})
    all.emplace_back(
        [=](const Operand&, std::size_t index, double) { return sign_from(std::popcount(index & mask)); });
  for (std::uint64_t seed = 1; seed <= kRandomDirections; ++seed) {
    all.emplace_back([=](const Operand& operand, std::size_t index, double) {
      const std::uint64_t mixed = (index + (operand.slot << 32) + (seed << 48)) * 0x9e3779b97f4a7c15;
      return sign_from((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 63);
    });
  }
  return all;
}

/// Poles lie at whole numbers, and the two ends of an interval can miss one.
double snapped(const Operand& operand, std::size_t index, double value) {
  const double error = error_at(operand, index);
  if (std::abs(value) <= error) return 0;
  return std::abs(value - std::round(value)) <= error ? std::round(value) : value;
}

bool are_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

class Analysis {
 public:
  Analysis(const Invocation& call, Operands& results, Subnormals subnormals)
      : op_(call.op),
        subnormals_(subnormals),
        family_(without_foreach(op_.family)),
        operands_(call.operands),
        sources_(call.sources()),
        results_(results),
        has_complex_(std::ranges::any_of(operands_, is_complex, &Operand::dtype)),
        is_pointwise_(op_.pointwise || family_ != op_.family || family_.starts_with("_fused_")),
        arithmetic_(choose_arithmetic()),
        repeats_(call.storages.empty() ? 1 : static_cast<double>(results.size())),
        run_(call, is_linear() || arithmetic_ == Arithmetic::Sum ? Widening::Numbers : Widening::Floats) {}

  void bound() {
    Parts eager;
    for (const Operand& result : results_) {
      std::ranges::copy(parts_in(result.values), std::back_inserter(eager));
      for (std::size_t i = 0; i < result.values.size(); ++i)
        is_excused_.insert(is_excused_.end(), parts_of(result.dtype), result.has(kOverflow, i));
    }
    // A user's operator is never run behind their back.
    if (!op_.is_custom)
      centre_ = run_([](const Operand&, std::size_t, double value) { return value; }).value_or(Parts());
    if (centre_.size() != eager.size()) return set_blanket_bounds();

    const Parts inherited = inherited_errors();
    const Parts terms = size_of_terms();
    std::size_t at = 0;
    for (Operand& result : results_) {
      result.errors.assign(result.values.size() * parts_of(result.dtype), 0);
      const Roundoff roundoff(working_precision(family_, operands_, result), subnormals_);
      const bool is_in_half = is_in_half_precision(result);
      for (std::size_t i = 0; i < result.errors.size(); ++i, ++at) {
        if (!is_float_or_complex(result.dtype)) continue;
        const std::size_t element = i / parts_of(result.dtype);
        // Eager's own kernels may disagree, as those of gelu do on an infinity.
        // Or only a step of eager's formula has overflowed, where the result itself fits.
        const bool fits = std::abs(centre_[at]) <= largest_of(result.dtype);
        const bool has_two_outcomes = !std::isfinite(eager[at]) && !are_same(eager[at], centre_[at]) &&
                                      (is_in_half || fits || !std::isfinite(centre_[at]));
        if (is_excused_[at] || has_two_outcomes || order_decides_an_overflow(result, centre_[at], terms[at]))
          result.add(kOverflow, element);
        if (!std::isfinite(centre_[at])) continue;
        const double other_part = is_complex(result.dtype) ? centre_[i % 2 == 0 ? at + 1 : at - 1] : 0;
        const double eagers_error = std::isfinite(eager[at]) ? std::abs(eager[at] - centre_[at]) : 0;
        double own = 0;
        if (arithmetic_ != Arithmetic::Move || eagers_error > 0 || (inherited[at] > 0 && narrows(result)))
          own = std::max(own_error(roundoff, centre_[at], other_part, terms[at]), eagers_error);
        // Among the subnormals of float64, `own` itself underflows.
        const bool rounds = own > 0 || (arithmetic_ != Arithmetic::Move && centre_[at] != 0);
        const double bound = repeats_ * (inherited[at] + 2 * own) + (rounds ? roundoff.underflow : 0);
        if (own + inherited[at] > 0 && std::abs(std::abs(centre_[at]) - largest_of(result.dtype)) <= bound)
          result.add(kOverflow, element);
        if (std::isfinite(eager[at])) result.errors[i] = bound;
      }
    }
  }

 private:
  Arithmetic choose_arithmetic() const {
    const Arithmetic listed = arithmetic_of(family_);
    if (listed == Arithmetic::Move && !only_moves(family_, operands_)) return Arithmetic::Other;
    const bool multiplies =
        listed == Arithmetic::Contraction || std::ranges::any_of(operands_, [](const Operand& operand) {
          return operand.name == "alpha" && is_complex(operand.dtype);
        });
    return has_complex_ && multiplies ? Arithmetic::Other : listed;
  }

  /// In each operand, and with no minus sign. So a run on magnitudes gives the worst case at once.
  bool is_linear() const {
    return arithmetic_ == Arithmetic::LongSum || arithmetic_ == Arithmetic::Scatter ||
           arithmetic_ == Arithmetic::Contraction;
  }

  /// A compiler may keep it in float32, where it does not overflow.
  bool is_in_half_precision(const Operand& result) const {
    return working_precision(family_, operands_, result) <= precision_of(DType::Float16);
  }

  /// Terms of both signs that are too large give an infinity, a NaN or a number, by how they are added.
  bool order_decides_an_overflow(const Operand& result, double sum, double terms) const {
    // A mean is a sum before it is divided.
    const double divisor =
        family_ == "mean" ? static_cast<double>(operands_[0].elements) / static_cast<double>(result.elements)
                          : 1;
    const double largest = largest_while_computing(result.dtype) / divisor;
    if (!is_linear() || !(terms > largest)) return false;
    // Beside a much larger sum, even float64 loses a term that overflows with the other sign.
    const bool may_hide_one =
        terms * 0x1p-50 > largest &&
        std::ranges::any_of(operands_, [](const Operand& one) { return one.extent.any_negative; });
    return !std::isfinite(sum) || std::abs(sum) != terms || may_hide_one;
  }

  bool narrows(const Operand& result) const {
    return std::ranges::any_of(operands_, [&](const Operand& operand) {
      return operand.is_rounded() && precision_of(operand.dtype) > precision_of(result.dtype);
    });
  }

  Parts run(const PreciseRun::Change& change) const {
    Parts parts = run_(change).value_or(Parts());
    parts.resize(centre_.size(), NAN);
    return parts;
  }

  Parts on_magnitudes(double share_of_errors) const {
    return run([=](const Operand& operand, std::size_t index, double value) {
      return std::isfinite(value) ? std::abs(value) + share_of_errors * error_at(operand, index) : 0;
    });
  }

  /// Raises `farthest` to the distance of a run from the centre.
  void widen(Parts& farthest, const Parts& moved) const {
    for (std::size_t i = 0; i < moved.size(); ++i) {
      if (std::isfinite(moved[i] - centre_[i]))
        farthest[i] = std::max(farthest[i], std::abs(moved[i] - centre_[i]));
    }
  }

  /// For a run on operands that lie within their bounds.
  void inherit(Parts& errors, const PreciseRun::Change& change) {
    const Parts moved = run(change);
    widen(errors, moved);
    for (std::size_t i = 0; i < moved.size(); ++i) {
      if (is_excused_[i]) continue;
      if (std::isfinite(moved[i]) != std::isfinite(centre_[i]))
        throw IllDefined(InvalidCode::Pole, "a rounded value lies at a singularity");
      // As when a value that may have either sign is multiplied by an infinity.
      is_excused_[i] = !std::isfinite(moved[i]) && !are_same(moved[i], centre_[i]);
    }
  }

  Parts inherited_errors() {
    Parts errors(centre_.size());
    // On a branch cut the sign of a zero decides, so a complex operand always moves a little.
    const double least = has_complex_ && arithmetic_ == Arithmetic::Other ? 1e-300 : 0;
    const auto is_moved = [&](const Operand& operand) {
      return operand.is_rounded() || (least > 0 && is_complex(operand.dtype) && !operand.is_number);
    };
    if (std::ranges::none_of(sources_, is_moved)) return errors;
    if (is_linear()) {
      std::ranges::transform(on_magnitudes(1), on_magnitudes(0), errors.begin(), std::minus());
      return errors;
    }

    const bool is_monotone = is_pointwise_ || arithmetic_ == Arithmetic::Move;
    if (arithmetic_ != Arithmetic::Move && arithmetic_ != Arithmetic::Sum) inherit(errors, snapped);
    for (const Direction& direction : is_monotone ? corners(sources_, is_moved) : scattered_directions()) {
      inherit(errors, [&](const Operand& operand, std::size_t index, double value) {
        return is_moved(operand)
                   ? value + direction(operand, index, value) * std::max(error_at(operand, index), least)
                   : value;
      });
    }
    // A few directions fall short of the worst one. And the ends of a wide interval say nothing of a wave.
    const bool is_wave = is_among(family_, " sin cos ") && !has_complex_ && operands_.size() == 1;
    for (std::size_t i = 0; i < errors.size(); ++i) {
      if (!is_monotone) errors[i] *= 2;
      if (is_wave && error_at(operands_[0], i) > 1) errors[i] = 2;
    }
    return errors;
  }

  /// How large the terms are that each element is made of, weighted by how often they round. It is how far
  /// the element moves for a relative change in the operands.
  Parts size_of_terms() const {
    Parts terms(centre_.size());
    if (is_linear()) {
      terms = on_magnitudes(0);
      if (arithmetic_ != Arithmetic::Scatter) return terms;
      const Parts counts = run([](const Operand&, std::size_t, double) { return 1; });
      for (std::size_t i = 0; i < terms.size(); ++i) terms[i] *= std::max(counts[i] - 1, 1.0);
      return terms;
    }
    const auto is_moved = [&](const Operand& operand) {
      return arithmetic_ == Arithmetic::Sum || !operand.is_number;
    };
    const auto moved = std::ranges::count_if(operands_, is_moved);
    if (moved == 0) std::ranges::fill(terms, hull(operands_).largest);
    const bool is_one_function = is_pointwise_ && operands_.size() == results_.size() && !has_complex_;
    if (moved == 0 || arithmetic_ == Arithmetic::Move || arithmetic_ == Arithmetic::Product ||
        is_one_function)
      return terms;

    constexpr double kStep = 0x1p-30;
    const Operands& sources = arithmetic_ == Arithmetic::Sum ? operands_ : sources_;
    for (const Direction& direction : is_pointwise_ ? corners(sources, is_moved) : scattered_directions()) {
      widen(terms, run([&](const Operand& operand, std::size_t index, double value) {
              const bool moves = is_moved(operand) && operand.name != "alpha";
              return moves ? value + direction(operand, index, value) * std::abs(value) * kStep : value;
            }));
    }
    for (double& term : terms) term /= kStep;
    return terms;
  }

  /// How far one side may be from the float64 result.
  double own_error(const Roundoff& roundoff, double value, double other_part, double terms) const {
    // A sum that goes term by term rounds once for each. Past thousands, any library adds in blocks.
    const double additions = std::min(most_terms(operands_), 64 * std::sqrt(most_terms(operands_)));
    // In a complex product, the digits of a small part are lost to the large one.
    const double magnitude = has_complex_ ? 4 * std::hypot(value, other_part) : std::abs(value);
    switch (arithmetic_) {
      case Arithmetic::Move: return roundoff.unit * std::abs(value);
      case Arithmetic::Sum: return roundoff.unit * std::max(terms, std::abs(value));
      case Arithmetic::Product: return roundoff.unit * magnitude * (family_ == "mul" ? 1 : 1.5);
      case Arithmetic::Scatter: return roundoff.unit * terms;
      case Arithmetic::LongSum:
      case Arithmetic::Contraction: return (roundoff.unit + roundoff.accumulator * additions / 4) * terms;
      default: break;
    }
    const double steps = is_pointwise_ ? 4 : 4 + additions / 4;
    const bool cancels = has_complex_ || has_a_formula_that_cancels(family_);
    const double lost = !cancels                                 ? 0
                        : is_pointwise_ && operands_.size() == 1 ? 1
                                                                 : std::max(hull(operands_).largest, 1.0);
    return roundoff.unit * std::max(magnitude, terms) +
           roundoff.accumulator * steps * (magnitude + terms + lost);
  }

  /// One bound for all, where the operator cannot be run in float64.
  void set_blanket_bounds() {
    double inherited = 0;
    for (const Operand& operand : sources_)
      inherited += operand.is_rounded() ? std::ranges::max(operand.errors) : 0;
    for (Operand& result : results_) {
      if (!is_float_or_complex(result.dtype)) continue;
      const double magnitude = std::max({hull(operands_).largest, result.extent.largest, 1.0});
      const double slope = arithmetic_ == Arithmetic::Move ? 1 : magnitude;
      const double bound = inherited * slope +
                           4 * Roundoff::unit_of(working_precision(family_, operands_, result)) * magnitude;
      result.errors.assign(result.values.size() * parts_of(result.dtype), bound);
      for (std::size_t i = 0; is_in_half_precision(result) && i < result.values.size(); ++i) {
        if (!std::isfinite(std::abs(result.values[i]))) result.add(kOverflow, i);
      }
    }
  }

  const Operator& op_;
  Subnormals subnormals_;
  std::string_view family_;
  const Operands& operands_;
  const Operands& sources_;
  Operands& results_;
  bool has_complex_;
  bool is_pointwise_;
  Arithmetic arithmetic_;
  double repeats_;  // How often one element may be written.
  PreciseRun run_;
  Parts centre_;
  std::vector<bool> is_excused_;  // By part, like `centre_`.
};

}  // namespace

void bound_errors(const Invocation& call, Operands& results, Subnormals subnormals) {
  Analysis(call, results, subnormals).bound();
  for (Operand& result : results) {
    if (std::ranges::count(result.errors, 0.0) == std::ssize(result.errors)) result.errors.clear();
  }
}

}  // namespace stridefuzz::oracle
