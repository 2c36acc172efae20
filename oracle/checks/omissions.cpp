#include "oracle/checks/omissions.h"

#include <algorithm>
#include <map>

#include "oracle/checks/evidence.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using Complex = std::complex<double>;

/// Whether some values are plainly the right ones, and not those negated, zeroed in part or a fifth larger.
class Likeness {
 public:
  void add(Complex right, Complex given) {
    squares_ += product(right, right);
    squared_errors_ += product(given - right, given - right);
    products_ += product(given, right);
    largest_ = std::max(largest_, std::abs(right));
    largest_error_ = std::max(largest_error_, std::abs(given - right));
  }

  /// Rounding errors cancel in the scale, so that can be held much tighter than the distance.
  bool holds() const {
    return std::abs(products_ - squares_) <= squares_ / 20 && squared_errors_ <= squares_ / 25 &&
           largest_error_ <= largest_ / 4;
  }

  /// `distance` is what rounding is known to explain.
  bool is_within(double distance) const {
    return std::sqrt(squared_errors_) <= distance + std::sqrt(squares_) / 32;
  }

  double largest() const { return largest_; }

 private:
  /// The square of a huge or tiny float64 is no float64.
  static long double product(Complex a, Complex b) {
    return static_cast<long double>(a.real()) * b.real() + static_cast<long double>(a.imag()) * b.imag();
  }

  long double squares_ = 0;
  long double squared_errors_ = 0;
  long double products_ = 0;
  double largest_ = 0;
  double largest_error_ = 0;
};

/// A zero is its own negation, so a bound that holds a tensor near zero has compared it.
bool is_zero_but_for_rounding(const Elements& want, double largest) {
  if (want.tensor_tolerance) return want.tensor_tolerance->is_all_noise;
  const double bound = want.tolerance.empty() ? 0 : std::ranges::max(want.tolerance);
  return largest <= bound && bound <= 1.0 / 16;
}

bool are_same(const Elements& want, const Elements& got, std::size_t index) {
  const Complex a = want[index];
  const Complex b = got[index];
  return a == b || (std::isnan(std::abs(a)) && std::isnan(std::abs(b)));
}

/// For each reason, the share of the elements that differ and have passed by it.
std::map<Reason, double> excused_shares(const Elements& want, const Elements& got) {
  std::map<Reason, double> shares;
  const double share = 1.0 / static_cast<double>(want.size());
  const bool has_precise = want.tensor_tolerance && want.tensor_tolerance->precise.size() == want.size();
  Likeness to_eager;
  Likeness to_float64;
  for (std::size_t i = 0; i < want.size(); ++i) {
    const bool is_finite = std::isfinite(std::abs(want[i])) && std::isfinite(std::abs(got[i]));
    const Reason reason = want.is_undefined(i)                ? Reason::Undefined
                          : want.excuse_of(i) != Reason::None ? want.excuse_of(i)
                          : is_finite                         ? Reason::None
                                                              : Reason::Rounding;  // Its bound is infinite.
    if (reason != Reason::None) {
      if (!are_same(want, got, i)) shares[reason] += share;
      continue;
    }
    to_eager.add(want[i], got[i]);
    if (has_precise) to_float64.add(want.tensor_tolerance->precise[i], got[i]);
  }
  const bool is_vouched_for = (to_eager.holds() && to_eager.is_within(want.distance)) ||
                              (has_precise && to_float64.holds()) ||
                              (want.tensor_tolerance && want.tensor_tolerance->is_given) ||
                              is_zero_but_for_rounding(want, to_eager.largest());
  if (!is_vouched_for) shares[Reason::Rounding] = 1;
  return shares;
}

class Recorder {
 public:
  Recorder(const Sides& sides, const Contract& contract, Verdict& verdict)
      : sides_(sides), eager_(sides.eager), target_(sides.target), contract_(contract), verdict_(verdict) {}

  void record_tensors() {
    for (std::size_t place = 0; place < sides_.handles() && contract_.promises("values"); ++place) {
      const TensorObservation& want = eager_.tensors[place];
      record(want.values, target_.tensors[place].values, [&] { return path_of(place); });
      if (want.values.depends_on_a_layout() && want.reaches != target_.tensors[place].reaches)
        omit({path_of(place), Reason::Layout});
    }
    for (std::size_t i = 0; i < sides_.inputs() && contract_.promises("input-storages"); ++i)
      record(
          eager_.inputs[i].storage, target_.inputs[i].storage, [&] { return path_of(i); }, /*is_new=*/false);
    if (!contract_.promises("later-values")) return;
    for (std::size_t i = 0; i < std::min(eager_.at_end.size(), target_.at_end.size()); ++i)
      record(eager_.at_end[i].values, target_.at_end[i].values, [&] { return path_of(i); }, /*is_new=*/false);
    for (const auto& [list, name] :
         {std::pair{&Observation::extras, "after"}, {&Observation::yielded, "yielded"}}) {
      for (std::size_t i = 0; i < std::min((eager_.*list).size(), (target_.*list).size()); ++i)
        record((eager_.*list)[i].values, (target_.*list)[i].values,
               [&] { return fmt::format("{}[{}]", name, i); });
    }
  }

  void record_gradients() {
    if (!contract_.promises("gradients")) return;
    for (const auto list : {&Observation::gradients_by_after, &Observation::gradients}) {
      const std::vector<Gradient>& want = eager_.*list;
      const std::vector<Gradient>& got = target_.*list;
      // The check passes over lists that do not pair up. Where the target has raised, another record says so.
      if (want.size() != got.size() && !want.empty() && target_.stopped.empty() && eager_.stopped.empty())
        omit({"the gradients", Reason::UnreachedGradient});
      for (std::size_t i = 0; want.size() == got.size() && i < want.size(); ++i) {
        const std::optional<Elements>& right = want[i].values;
        if (!right) continue;
        const Elements zeros{right->dtype, std::string(got[i].values ? 0 : right->bytes.size(), '\0')};
        record(*right, got[i].values ? *got[i].values : zeros, [&] { return bare(want[i].leaf) + ".grad"; });
      }
    }
    if (!eager_.stopped.empty() && target_.stopped.empty() && eager_.gradients.empty())
      omit({"the gradients", Reason::NoBackward});
  }

  void record_state() {
    if (!contract_.promises("state") || eager_.number_tolerance.is_given) return;
    for (const auto& [path, value] : eager_.state) {
      const auto theirs = target_.state.find(path);
      const double* want = std::get_if<double>(&value);
      const double* got = theirs == target_.state.end() ? nullptr : std::get_if<double>(&theirs->second);
      if (want == nullptr || got == nullptr) continue;
      Likeness likeness;
      likeness.add(*want, *got);
      if (!likeness.holds()) omit({path, Reason::Rounding});
    }
  }

  void omit(Omission omission) { oracle::omit(std::move(omission), contract_.accepted, verdict_); }

 private:
  /// "input 0" for "input 0 (x), written at model.py:3,".
  static std::string bare(std::string_view name) { return std::string(split(split(name, ", ")[0], " (")[0]); }

  std::string path_of(std::size_t place) const { return bare(sides_.name(place)); }

  template <typename Path>
  void record(const Elements& want, const Elements& got, const Path& path, bool is_new = true) {
    if (want.size() != got.size() || want.size() == 0) return;
    double compared = 1;
    if (want.dtype != got.dtype || want.bytes != got.bytes) {
      for (const auto& [reason, share] : excused_shares(want, got)) {
        // A near tie or an overflow here and there leaves enough of the tensor. Other draws or another layout
        // do not come singly.
        const bool is_stray = (reason == Reason::Rounding || reason == Reason::Overflow) && share <= 1.0 / 16;
        omit({path(), reason, std::min(share, 1.0), is_stray});
        compared -= share;
      }
    }
    const auto elements = std::llround(compared * static_cast<double>(want.size()));
    if (is_new && elements > 0) verdict_.compared.add({1, static_cast<std::uint64_t>(elements)});
  }

  const Sides& sides_;
  const Observation& eager_;
  const Observation& target_;
  const Contract& contract_;
  Verdict& verdict_;
};

}  // namespace

void record_evidence(const Sides& sides, std::size_t call, const Contract& contract, Verdict& verdict) {
  Recorder recorder(sides, contract, verdict);
  for (const Omission& omission : sides.eager.omissions) recorder.omit(omission);
  if (contract.promises("write-through") && (!sides.eager.has_reaches || !sides.target.has_reaches))
    recorder.omit({fmt::format("call {}", call + 1), Reason::TooManyAliases});
  if (!sides.target.details.ran_compiled_code)
    return recorder.omit({fmt::format("call {}", call + 1), Reason::NotCompiled});
  ++verdict.calls;
  if (!verdict.mismatches.empty()) return;
  recorder.record_tensors();
  recorder.record_gradients();
  recorder.record_state();
}

}  // namespace stridefuzz::oracle
