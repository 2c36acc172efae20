#pragma once

#include <cstddef>

namespace c10 {
class DataPtr;
}

namespace stridefuzz::oracle {

/// Each byte of new tensor memory.
inline constexpr char kPoison = '\xCD';

/// One thread, no warnings, and an allocator that bounds memory and poisons what is new.
void configure_libtorch();

/// Some of eager's kernels trust the sizes that they get, and write past a tensor. The process would then die
/// much later, in code that is not to blame.
void abort_if_overrun(const c10::DataPtr& memory);

/// The most memory that tensors have held at once since the last call.
std::size_t take_peak_tensor_bytes();

}  // namespace stridefuzz::oracle
