#pragma once

#include <optional>

#include "corpus/format/case.h"
#include "fuzzers/generate/layout.h"
#include "fuzzers/generate/random.h"
#include "oracle/eager/schema.h"

// Calls that are built from a schema alone.
namespace stridefuzz::fuzzers {

struct TensorDraft {
  enum class Data : std::uint8_t { Usual, Zeros, Ones, FromZero, FromOne };

  DType dtype = DType::Float32;
  Ints sizes;
  Data data = Data::Usual;
  Layout layout = Layout::Contiguous;
  std::optional<std::size_t> same_as;  // The earlier tensor of the call that it is.
  std::vector<Expr> values;            // A user's own, in logical order. They stand in for `data`.
};

/// Either tensors or a constant. With neither, the argument keeps its default.
struct ArgumentDraft {
  std::vector<TensorDraft> tensors;
  std::optional<Expr> constant;
};

/// One call of one overload, with an entry for each argument of its schema.
struct Draft {
  std::string op;
  std::vector<ArgumentDraft> arguments;

  /// In the order in which they are the parameters of `fn`.
  std::vector<std::pair<const oracle::Schema::Slot*, TensorDraft*>> tensors();
  Case to_case() const;
};

/// The calls that the user has given for it.
std::vector<Draft> sample_calls(const std::string& op);

/// A guess from the names and types of the arguments.
Draft guess_call(const std::string& op, Random& random);

/// Changes an argument or two, more often those that eager's `complaint` names, and to its numbers.
Draft amend_call(Draft draft, std::string_view complaint, Random& random);

/// A valid call again with one of its sizes, wherever that stands, at or next to a multiple of a kernel's
/// block.
std::vector<Draft> at_the_edges_of_blocks(const Draft& valid, bool is_a_guess);

/// A valid call again with offset, strided, empty and aliased tensors. Eager may reject some.
std::vector<Draft> variants_of(const Draft& valid);

}  // namespace stridefuzz::fuzzers
