#pragma once

#include <cstddef>

namespace stridefuzz::oracle {

/// Each byte of new tensor memory.
inline constexpr char kPoison = '\xCD';

/// One thread, no warnings, and an allocator that bounds memory and poisons what is new.
void configure_libtorch();

/// The most memory that tensors have held at once since the last call.
std::size_t take_peak_tensor_bytes();

}  // namespace stridefuzz::oracle
