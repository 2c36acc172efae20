#pragma once

#include "oracle/eager/frame.h"

// Exact tests for programs that eager may run although their result is not defined.
// Tensors are small, so they enumerate addresses.
namespace stridefuzz::oracle {

/// The tensors in an argument, be it one, a list or none.
Tensors tensors_in(const c10::IValue& value);

bool overlaps_itself(const at::Tensor& tensor);
bool share_bytes(const at::Tensor& a, const at::Tensor& b);
/// They are all on one storage.
bool any_two_share_bytes(const Tensors& tensors);
/// Whether every byte of `part` is a byte of `whole`, which is given by its addresses and width.
bool lies_within(const at::Tensor& part, const Ints& whole_addresses, std::size_t whole_width);

bool repeats_along(const at::Tensor& tensor, std::int64_t dim);

bool are_finite(std::span<const c10::IValue> arguments);

/// Throws IllDefined for a call that eager should not run: it would go wrong, crash or never end.
void check_before_running(const Operator& op, const Stack& arguments);
/// Throws IllDefined for a tensor that cannot be measured.
void check_result(const at::Tensor& result);

/// These throw for the rows of eager_bugs.h: before the call, and once it has written `destination`.
void avoid_eager_bugs(const Operator& op, const Stack& arguments);
void avoid_eager_bugs_in_write(const Operator& op, const Stack& arguments, const at::Tensor& destination);

/// Throws IllDefined if the operator, which has just run, wrote an element twice, wrote what it had yet
/// to read, or chose among ties.
void check_hazards(const Operator& op, const Stack& arguments, const Stack& results);

/// In training, a batch norm writes its running statistics, though its schema does not say so.
bool is_written(const Operator& op, const Stack& arguments, std::size_t slot);

}  // namespace stridefuzz::oracle
