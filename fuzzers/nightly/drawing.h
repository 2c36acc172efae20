#pragma once

#include "fuzzers/nightly/html.h"

namespace stridefuzz::fuzzers {

/// A finding's picture.json: eager beside compiled, each as SVG.
Html draw_picture(const Json& picture);

/// One column of a target's `progress` over time.
Html draw_plot(const Json& progress, const char* column);

}  // namespace stridefuzz::fuzzers
