#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "oracle/eager/elements.h"
#include "oracle/eager/invalid_code.h"
#include "oracle/validity/features.h"

// Plain data, measured from real tensors. oracle/python/stridefuzz/_observe/observe.py measures the same.
namespace stridefuzz::oracle {

/// Which elements of the tensor at `reader` changed when another tensor was written.
struct Reach {
  int reader;
  Ints elements;
  bool operator==(const Reach&) const = default;
};

struct TensorObservation {
  bool present = false;  // False only in the place of a `_base` that is None.
  Ints sizes;
  Ints strides;
  std::int64_t offset = 0;
  std::int64_t storage_bytes = 0;
  Elements values;  // Empty if it reaches outside its storage.

  // Equal numbers mean one object, storage or counter. A storage that input N had on entry is -1 - N.
  int object = 0;
  int storage = 0;
  int counter = 0;
  std::int64_t version = 0;

  bool requires_grad = false;
  std::optional<bool> is_leaf;  // Empty where autograd refuses to say.
  bool is_multi_output_view = false;
  std::vector<Reach> reaches;

  bool is_on_input_storage() const { return storage < 0; }
};

struct InputObservation {
  std::int64_t version_on_entry = 0;
  int storage_on_entry = 0;
  bool data_changed = false;  // Among the elements that it had on entry.
  Elements storage;           // All of that storage, unless an earlier input has it too.
};

struct Gradient {
  std::string leaf;  // Such as "input 0".
  std::optional<Elements> values;
};

/// A number, or else how Python would show it.
using PlainValue = std::variant<double, std::string>;

/// One call.
struct Observation {
  std::string error;  // What the call raised. Then nothing else is set.
  std::vector<InputObservation> inputs;
  /// The inputs and the outputs, and then the `_base` of each.
  std::vector<TensorObservation> tensors;
  bool has_reaches = true;  // They are not measured for too many tensors on one memory.

  // The rest comes from `after` and from the backward that follows it.
  std::string stopped;  // What either raised.
  bool finished_after = false;
  std::vector<TensorObservation> extras;
  std::vector<Gradient> gradients_by_after;  // Kept apart, since `after` may have freed the graph.
  Ints roots;  // The places in `tensors` where the backward starts. Eager chooses them for both sides.
  std::vector<Gradient> gradients;
  std::vector<TensorObservation> at_end;  // The inputs and outputs again, if anything ran after the call.

  /// What a compiler in Python adds.
  struct Details {
    bool ran_compiled_code = true;
    std::string innermost_message;  // Of the exception behind `error` or `stopped`, without any traceback.
    bool raised_in_backend = false;
    // Where the backward stopped, and runs without `after`: what that has done to the call's tensors.
    bool after_wrote = false;
    bool after_freed = false;
    std::string where;         // The user's line, as "FILE:LINE".
    bool was_skipped = false;  // A spare call, which the guards did not accept. Nothing else is set.
    std::string unsupported;   // What the compiler has said that it does not support.
    std::string kernel_fault;  // The kind of fault, if the sanitizer of a simulated GPU has raised.
  } details;

  // Only a Python program has these. The tensors of its state are among the inputs and outputs.
  std::vector<std::string> names;           // Of those.
  std::map<std::string, PlainValue> state;  // By path, after the call.
  TensorTolerance number_tolerance;
  std::vector<TensorObservation> yielded;  // By the iterators that it returns.
  std::vector<Omission> omissions;

  std::size_t handles() const { return tensors.size() / 2; }
  const TensorObservation& base_of(std::size_t place) const { return tensors[handles() + place]; }
};

using Run = std::vector<Observation>;

/// Calls `visit(elements, the same of the other run or null)` for all values in a run.
void for_each_elements(Run& run, const Run& other,
                       const std::function<void(Elements&, const Elements*)>& visit);

/// Whether a backward stopped because a saved tensor was written, or because an earlier one freed it.
bool stopped_by_write(std::string_view message);
bool stopped_by_earlier_backward(std::string_view message);

/// A case in eager.
struct Reference {
  std::string invalid;  // Why nothing can be compared, if so.
  InvalidCode invalid_code = InvalidCode::None;
  /// Where a write in `after` stops eager's backward, `gradients` are those without `after`,
  /// provided that it only writes under no_grad. A target that does not raise must give these.
  Run run;
  Features features;
  std::vector<std::uint64_t> situations;
  /// Why some elements have `Reason::Layout`, or why the layout decides a size.
  std::string layout_dependence;
  /// A size, an index, a number or a branch depends on it too, and no mark can follow that.
  bool layout_decides_a_size = false;
};

Reference observe_reference(const Case& program);
Reference observe_reference(const Case& program, Subnormals subnormals);

/// Whether the reference is valid. A generator asks this of what is checked next, so the next
/// `observe_reference` gets this very run if its case is the same.
bool is_well_defined(const Case& program);

/// Likewise, for a case that no runner has seen. If eager crashes on it, the supervised process that replaces
/// this one finds it invalid.
Reference observe_untried(const Case& program);

/// Quicker, since it looks only for what would crash eager, and bounds no rounding. A target that agrees with
/// this is right, and a mismatch needs `observe_reference` to confirm it. A case with gradients is invalid
/// here.
Reference observe_without_tolerances(const Case& program);

/// Whether eager runs each call when nobody looks for what is ill-defined.
bool runs_unwatched(const Case& program);

}  // namespace stridefuzz::oracle
