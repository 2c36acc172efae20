#pragma once

#include <functional>
#include <unordered_map>

#include "oracle/observe/observation.h"
#include "oracle/validity/validity.h"

namespace stridefuzz::oracle {

/// Stands in for `fn`. It may replace an argument by the tensor that should be observed for it.
using Callable = std::function<Tensors(Tensors& arguments)>;

/// Runs each call of the case on fresh arguments, up to the first that raises. A Refusal or an
/// EnvironmentError passes through. `watcher` sees all that runs in eager around `fn`.
Run observe(const Case& program, const Callable& fn, const Reference& reference, Watcher* watcher = nullptr);

/// Remembers the inputs as they were before the call, and measures everything after it.
class Snapshot {
 public:
  /// With a `validity`, values are marked as undefined, rounded or excused.
  Snapshot(const Tensors& arguments, const Validity* validity);

  /// Sets `inputs` and `tensors`, and returns the tensors in their places. It disturbs nothing.
  Tensors measure(const Tensors& arguments, const Tensors& outputs, Observation& observation) const;
  TensorObservation measure(const at::Tensor& tensor) const;

 private:
  struct Entry {
    c10::Storage storage;
    std::int64_t version;
    Ints sizes;
    Ints strides;
    std::int64_t offset;
    Elements values;
  };

  int storage_number(const c10::Storage& storage, int otherwise) const;
  InputObservation measure_input(std::size_t index) const;

  std::vector<Entry> entries_;
  std::unordered_map<const void*, int> storage_numbers_;
  const Validity* validity_;
};

/// The gradients of one call.
class GradientProbe {
 public:
  /// Finds the leaves that the arguments come from, before the call can change their history.
  explicit GradientProbe(const Tensors& arguments);
  /// Frees what the history saved, which can otherwise hold itself alive.
  ~GradientProbe();
  GradientProbe(const GradientProbe&) = delete;
  GradientProbe& operator=(const GradientProbe&) = delete;

  /// `places` is as Snapshot::measure returns it. A `validity` has the backward's values measured.
  void watch(const Tensors& places, std::size_t inputs, Validity* validity);
  /// The outputs, inputs and inputs' bases that have a history.
  Ints roots() const;
  /// Each root gets a tangent of small integers that differ from their neighbours.
  void backward(const Ints& roots);
  std::vector<Gradient> gradients() const;
  /// Whether a backward has run that another implementation may round differently, or overflow elsewhere.
  bool may_have_rounded() const;

 private:
  /// What the reference's hooks find of all gradients on the way.
  struct Seen {
    Extent extent;
    int precision = precision_of(DType::Float64);
    bool has_run = false;
    bool has_an_infinity = false;
    std::optional<IllDefined> invalid_code;
  };

  void measure_history();
  void refuse_shared_gradients() const;

  std::vector<std::pair<std::string, at::Tensor>> leaves_;
  Tensors places_;
  std::size_t inputs_ = 0;
  Validity* validity_ = nullptr;
  std::shared_ptr<Seen> seen_;
};

}  // namespace stridefuzz::oracle
