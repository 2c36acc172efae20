#pragma once

#include <functional>
#include <string>

#include "support/json.h"

// An operator that is written in Python gets a proxy in LibTorch's dispatcher, under the same schema. The
// proxy sends its arguments' storages and layouts away, and brings back the writes, the results and their
// aliasing. So the generator, the reference and the sweep call it like any other.
// stridefuzz/_passes/libraries.py is the other side.
namespace stridefuzz::oracle {

/// All proxies call through the latest `call`. With `has_fake`, its fake kernel stands in for a Meta kernel.
void register_proxy(const std::string& schema, bool has_fake, std::function<Json(const Json&)> call);

}  // namespace stridefuzz::oracle
