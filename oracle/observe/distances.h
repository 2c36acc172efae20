#pragma once

#include "oracle/observe/observation.h"

namespace stridefuzz::oracle {

/// PyTorch's own accuracy checks let a compiler be three times as far from float64 as eager is. It may err to
/// the other side, which makes four.
inline constexpr double kTimesEagersError = 4;

/// In a deep case each element's bound grows wide, although the many errors mostly cancel. This sets each
/// tensor's `distance`, from a run of the whole case in float64. In a short case eager may be near that by
/// luck.
void limit_distances(const Case& program, Reference& reference);

}  // namespace stridefuzz::oracle
