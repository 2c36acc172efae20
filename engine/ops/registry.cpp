#include "engine/ops/registry.h"

#include <fmt/ranges.h>

#include <map>
#include <set>
#include <utility>

#include "corpus/format/parse.h"
#include "support/errors.h"

namespace stridefuzz::engine {
namespace {

constexpr auto kGroups = std::to_array<std::pair<std::string_view, void (*)(Registry&)>>({
    {"Views", add_views},
    {"Metadata", add_metadata},
    {"Pointwise", add_pointwise},
    {"Copies", add_copies},
    {"Indexing", add_indexing},
    {"Masks", add_masks},
    {"Reductions", add_reductions},
    {"Along one dim", add_scans},
    {"Products", add_products},
    {"Norms", add_norms},
    {"Convolution and pooling", add_windows},
    {"Attention", add_attention},
    {"Losses", add_losses},
    {"Sorting", add_sorting},
    {"Sizes from data", add_data_dependent},
    {"Optimizers", add_optimizers},
    {"Factories", add_factories},
    {"Made of others", add_composites},
});

}  // namespace

void Registry::add(std::string_view signature, Trace trace) {
  const std::size_t open = signature.find('(');
  std::vector<Parameter> parameters;
  for (const std::string_view text : split(signature.substr(open + 1, signature.size() - open - 2), ", ")) {
    const std::vector<std::string_view> parts = split(text, "=");
    Parameter& parameter = parameters.emplace_back(Parameter{std::string(parts[0])});
    if (parts.size() > 1) parameter.fallback = evaluate_argument(parse_constant(parts[1]), {});
  }
  add(signature.substr(0, open), std::move(parameters), std::move(trace));
}

void Registry::add(std::string_view name, std::vector<Parameter> parameters, Trace trace) {
  Op op{std::move(parameters), std::move(trace), group, split(name, ".")[0].ends_with('_'),
        resolves_signs(name, group)};
  if (!ops_.emplace(name, std::move(op)).second) throw Error("{} is defined twice", name);
}

void Registry::add_out_form(std::string_view name, std::string_view plain) {
  std::vector<Parameter> parameters = at(plain).parameters;
  parameters.push_back({"out"});
  add(name, std::move(parameters), [plain](Tracer& tracer, const Arguments& args) {
    const TensorId out = args["out"].tensor();
    Values given(args.values().begin(), args.values().end() - 1);
    // An operator that can be asked for a dtype computes in that of `out`.
    if (args.find("dtype") != nullptr) given.back() = dtype_value(tracer[out].ref.dtype);
    const Ref& result = tracer[call(tracer, plain, std::move(given)).tensor()].ref;
    write_out(tracer, out, [&] { return result.layout; }, tracer.load(result));
    return Value{out};
  });
}

const Op& Registry::at(std::string_view name) const {
  const auto op = ops_.find(name);
  if (op == ops_.end()) throw Refusal("the engine has no operator {}", name);
  return op->second;
}

const Registry& registry() {
  static const Registry all = [] {
    Registry ops;
    for (const auto& [group, add] : kGroups) {
      ops.group = group;
      add(ops);
    }
    return ops;
  }();
  return all;
}

std::string print_operators() {
  constexpr std::array<std::string_view, 4> kOtherForms{"", "in place", "`out=`", "in place, `out=`"};
  std::set<std::string> names;
  std::set<std::string> with_out;
  for (const auto& [overload, op] : registry().ops())
    (op.parameters.back().name == "out" ? with_out : names).emplace(split(overload, ".")[0]);

  std::map<std::pair<std::string_view, std::string_view>, std::set<std::string>> rows;
  for (const auto& [overload, op] : registry().ops()) {
    const std::string name(split(overload, ".")[0]);
    if (name.ends_with('_') && names.contains(name.substr(0, name.size() - 1))) continue;
    const int forms = (names.contains(name + "_") ? 1 : 0) + (with_out.contains(name) ? 2 : 0);
    rows[{op.group, kOtherForms[forms]}].insert(name);
  }
  std::string table = "| Group | Operators | Other forms |\n| --- | --- | --- |\n";
  for (const auto& [group, add] : kGroups) {
    std::string_view heading = group;
    for (const std::string_view forms : kOtherForms) {
      if (const auto row = rows.find({group, forms}); row != rows.end())
        table += fmt::format("| {} | `{}` | {} |\n", std::exchange(heading, ""),
                             fmt::join(row->second, "`, `"), forms);
    }
  }
  return table;
}

Value call(Tracer& tracer, std::string_view op, Values arguments) {
  const Op& callee = registry().at(op);
  return callee(tracer, Arguments(callee.parameters, std::move(arguments)));
}

void write_out(Tracer& tracer, TensorId out, const std::function<Layout()>& fresh, Array value) {
  Ref& ref = tracer[out].ref;
  if (!equal(ref.shape(), value.shape())) {
    // Eager writes a lazily signed `out` by way of a copy, which brings no strides along.
    const Layout like = ref.signs == Signs{} ? fresh() : contiguous_layout(value.shape());
    ref.layout = {value.shape(), like.strides, ref.layout.offset};
    tracer.grow(ref);
  }
  tracer.write(out, value);
}

}  // namespace stridefuzz::engine
