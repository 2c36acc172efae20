#pragma once

#include <ATen/core/ivalue.h>

#include <functional>
#include <span>

#include "oracle/eager/schema.h"

namespace stridefuzz::oracle {

using Stack = std::vector<c10::IValue>;

/// Any overload, called by name through the dispatcher. A new operator needs no code here.
struct Operator {
  Schema schema;
  std::string family;  // Without the overload and the in-place underscore: "add".
  bool pointwise = false;
  bool changes_metadata = false;  // What it writes is sizes, strides or storage, not elements.
  bool always_views = false;      // So it reads no element. `reshape` and `to` may copy.
  bool seeded = false;
  bool has_meta_kernel = false;
  bool is_custom = false;  // From a user's library.
  Stack defaults;
  std::function<void(Stack&)> call;  // Replaces the arguments by the results.

  /// Where Python lets a number stand for a tensor of rank 0.
  bool takes_number_for(const Schema::Slot& slot) const;
  /// Whether its result is uninitialized, as that of `empty` is.
  bool leaves_undefined() const;
};

const Operator* find_operator(std::string_view name);
/// A case leaves out that one namespace.
std::string without_aten(std::string name);

c10::ScalarType scalar_type_of(DType dtype);
/// Throws IllDefined for a type that a case cannot name.
DType dtype_of(c10::ScalarType type);

/// What a case can say that is no ATen operator.
struct Builtin {
  std::string_view name;
  const char* signature;
  void (*call)(Stack&);  // Null for those that a Frame runs itself.
};
std::span<const Builtin> builtins();

/// None if the operator has no such argument.
c10::IValue argument_named(const Operator& op, const Stack& arguments, std::string_view name);

}  // namespace stridefuzz::oracle
