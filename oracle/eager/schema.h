#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "corpus/format/case.h"

// What LibTorch's dispatcher says of its operators, as plain data.
namespace stridefuzz::oracle {

struct Schema {
  enum class Type : std::uint8_t {
    Tensor,
    Storage,
    Int,
    Float,
    Bool,
    Scalar,
    String,
    DType,
    Layout,
    MemoryFormat,
    Device,
    Helper,
    Other
  };
  struct Slot {
    std::string name;
    Type type = Type::Other;
    bool optional = false;
    bool list = false;
    bool optional_items = false;
    bool symbolic = false;  // SymInt, where C++ cares.
    int fixed_length = 0;   // As in int[2], which also takes one number.
    bool written = false;
    std::string alias_set;  // The "a" of Tensor(a) and Tensor(a!).
    bool keyword_only = false;
    bool has_default = false;
  };
  enum class Effect : std::uint8_t {
    Compute,   // A new tensor, or a number.
    View,      // May share the storage of its first argument.
    Write,     // Overwrites elements.
    Relayout,  // Changes sizes, strides, the storage or requires_grad.
  };
  std::string text;
  Effect effect = Effect::Compute;
  std::vector<Slot> arguments;
  std::vector<Slot> returns;
  bool depends_on_data = false;  // For the sizes of its results, or for a number.

  bool is_pure() const { return effect == Effect::Compute || effect == Effect::View; }
  /// What the statement gives for each argument; null where it leaves the default.
  /// Throws Error when it does not fit.
  std::vector<const Expr*> bind(const Statement& statement) const;
};

/// The built-ins that run a backward or read what one left.
inline bool uses_autograd(std::string_view op) { return op == "backward" || op == "grad" || op == "grad_of"; }

/// For ATen overloads and the built-ins. Null for any other name.
const Schema* find_schema(std::string_view op);

/// Every name that `find_schema` knows, sorted.
std::vector<std::string> operator_names();

/// Loads a shared library that registers operators. Throws InputError if it cannot, or if there are none.
void load_shared_library(const std::string& path);
/// Likewise for whatever `load` registers. It runs only once for one `name`.
void load_operators(const std::string& name, const std::function<void()>& load);
/// The overloads that such libraries have registered.
const std::vector<std::string>& custom_operators();

/// Whether it touches files or anything else outside its tensors. Cases get shared, so they may only compute.
bool reaches_outside(std::string_view op);

/// The default of an argument, as a case would write it.
Expr default_of(std::string_view op, std::size_t argument);

/// Throws InputError, with the position, for an operator that is unknown, forbidden or called wrongly.
void check_operators(const Case& program, std::string_view file);

/// Whether a user's name for operators, such as "add_.Scalar", "add_" or "add", takes in this one.
bool is_named(std::string_view op, std::string_view name);

}  // namespace stridefuzz::oracle
