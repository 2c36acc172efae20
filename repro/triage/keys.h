#pragma once

#include "oracle/signature/signature.h"

// Grouping. A reduced case keeps only the traits that its failure needs. A few rules turn its signature into
// keys, and two failures have one cause if their keys meet. Where the rules leave a doubt, a failure is new.
namespace stridefuzz::repro {

using oracle::Signature;

/// The most telling first. There is always one.
std::vector<std::string> keys_of(const Signature& signature);

/// Empty unless the keys meet, and the failure is no worse. Among several causes, the one with the least
/// distance explains it.
std::optional<std::tuple<bool, int, std::size_t>> distance_to(const Signature& cause,
                                                              const Signature& failure);

/// Whether a failure that has not been reduced has all that the cause needs. It is a guess, which steers a
/// hunt and orders its queue, and never makes a failure known.
bool resembles(const Signature& cause, const Signature& failure);

}  // namespace stridefuzz::repro
