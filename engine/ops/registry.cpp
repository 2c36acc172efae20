#include "engine/ops/registry.h"

#include "corpus/format/parse.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::engine {

void Registry::add(std::string_view signature, Trace trace) {
  const std::size_t open = signature.find('(');
  Op op{.trace = std::move(trace)};
  for (const std::string_view text : split(signature.substr(open + 1, signature.size() - open - 2), ", ")) {
    const std::vector<std::string_view> parts = split(text, "=");
    Parameter& parameter = op.parameters.emplace_back(Parameter{std::string(parts[0])});
    if (parts.size() > 1) parameter.fallback = evaluate_argument(parse_constant(parts[1]), {});
  }
  if (!ops_.emplace(signature.substr(0, open), std::move(op)).second)
    throw Error("{} is defined twice", signature);
}

const Registry& registry() {
  static const Registry all = [] {
    Registry ops;
    for (const auto add : {add_views, add_metadata, add_pointwise, add_copies, add_reductions, add_factories})
      add(ops);
    return ops;
  }();
  return all;
}

}  // namespace stridefuzz::engine
