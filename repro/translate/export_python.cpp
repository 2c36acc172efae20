#include <fmt/ranges.h>

#include <algorithm>

#include "oracle/client/readings.h"
#include "oracle/targets/registry.h"
#include "repro/translate/export.h"
#include "repro/translate/named_elements.h"
#include "repro/translate/script.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

/// The lines of `observe` that show what some checks look at. A set is a promise in one direction:
/// the compiled side may add to it.
struct Snippet {
  std::string_view checks;  // With a space before and after each name.
  std::string_view before;
  std::string_view after;
};

constexpr std::string_view kStorages = "    storages = [t.untyped_storage() for t in args]\n";
constexpr std::string_view kVersions = "    versions = [t._version for t in args]\n";

constexpr auto kSnippets = std::to_array<Snippet>({
    {" values ", "", R"(    for name, t in tensors.items():
        yield name, t.tolist()
)"},
    {" input-storages ",
     "    storages = [t.untyped_storage() for t in args]\n    dtypes = [t.dtype for t in args]\n",
     R"(    for i, storage in enumerate(storages):
        yield f"storage of input {i}", torch.empty(0, dtype=dtypes[i], device=storage.device).set_(storage).tolist()
)"},
    {" sizes dtypes ", "", R"(    for name, t in tensors.items():
        yield f"shape of {name}", (tuple(t.shape), t.dtype)
)"},
    {" shared-storage ", kStorages,
     R"(    owners = {s._cdata: f"input {i} on entry" for i, s in reversed(list(enumerate(storages)))}
    for name, t in tensors.items():
        yield f"{name} is on the storage of", owners.setdefault(t.untyped_storage()._cdata, name)
)"},
    {" returned-inputs ", "", R"(    for i, t in enumerate(outputs):
        yield f"output {i} is an input itself", [t is arg for arg in args]
)"},
    {" output-identity ", "", R"(    for i, t in enumerate(outputs):
        yield f"output {i} is another output itself", [t is other for other in outputs]
)"},
    {" input-bases ", kStorages, R"(    for i, t in enumerate(outputs):
        stayed = [j for j, s in enumerate(storages) if s._cdata == t.untyped_storage()._cdata == args[j].untyped_storage()._cdata]
        yield f"output {i} views the inputs", {j for j in stayed if t._base is root(args[j])}
)"},
    {" common-bases ", "", R"(    for i, t in enumerate(outputs):
        related = [j for j, other in enumerate(outputs) if j != i and other.requires_grad and root(other) is root(t)]
        yield f"output {i} shares its base with the outputs", {j for j in related if outputs[j].untyped_storage()._cdata == t.untyped_storage()._cdata}
)"},
    {" requires-grad ", "",
     R"(    yield "requires_grad", {name: t.requires_grad for name, t in tensors.items()}
)"},
    {" is-leaf ", "", R"(    yield "is_leaf", {name: t.is_leaf for name, t in tensors.items()}
)"},
    {" version-moves ",
     "    versions = [t._version for t in args]\n    old = [(t.data, t.tolist()) for t in args]\n",
     R"(    written = [i for i, (t, values) in enumerate(old) if t.tolist() != values]
    yield "written inputs whose version moved", {i for i in written if args[i]._version != versions[i]}
)"},
    {" version-stays ", kVersions,
     R"(    yield "inputs whose version stayed", {i for i, t in enumerate(args) if t._version == versions[i]}
)"},
    {" input-layouts ", kStorages, R"(    for name, t in tensors.items():
        if t.numel() and t.untyped_storage()._cdata in [s._cdata for s in storages]:
            yield f"offset and strides of {name}", (t.storage_offset(), [s for s, n in zip(t.stride(), t.shape) if n > 1])
)"},
    {" significant-strides ", "", R"(    for name, t in tensors.items():
        yield f"strides of {name}", [s for s, n in zip(t.stride(), t.shape) if n > 1 and t.numel()]
)"},
});

constexpr std::string_view kFindLeaves =
    R"(    leaves = [leaf for t in args if t.requires_grad for leaf in leaves_behind(root(t).clone().grad_fn)]
)";

constexpr std::string_view kBackward =
    R"(    ends = [(i, t) for i, t in enumerate([*args, *outputs, *[t._base for t in args]]) if t is not None and has_history(t)]
    if ends:
        tangents = [((torch.arange(t.numel()) + i) % 5 + 1).view(t.shape).to(t) for i, t in ends]
        torch.autograd.backward([t for _, t in ends], tangents)
)";

constexpr std::string_view kGradients =
    R"(    for name, t in [*tensors.items(), *((f"leaf {i}", leaf) for i, leaf in enumerate(leaves))]:
        if t.requires_grad and not has_history(t) and t.grad is not None and t.grad.any():
            yield f"gradient of {name}WHEN", t.grad.tolist()
)";

constexpr std::string_view kAtEnd = R"(    for name, t in tensors.items():
        yield f"{name} at the end", t.tolist()
)";

constexpr std::string_view kWriteThrough = R"(    for i, (name, t) in enumerate(tensors.items()):
        t.data.fill_(100 + i if t.dtype != torch.bool else i % 2)
        yield f"all, once {name} is filled", [other.tolist() for other in tensors.values()]
)";

constexpr std::string_view kElementwise =
    R"(    distance, bounds = {{  # For all elements, and for each. None: any value will do. -1: the sign of a zero counts.
{}    }}.get(name, (None, None))
    if bounds:
        want, got = (torch.tensor([0.0] * len(bounds) if v is None else v, dtype=torch.complex128).flatten().tolist() for v in (want, got))
        errors = [abs(a - b) for a, b, most in zip(want, got, bounds) if most is not None and str(a) != str(b)]
        return len(want) == len(got) and (distance is None or sum(e * e for e in errors) ** 0.5 <= distance) and all(
            most is None or str(a) == str(b) or (most >= 0 and abs(a - b) <= most) for a, b, most in zip(want, got, bounds)
        )
)";

constexpr auto kHelpers = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"root(", "def root(t):\n    return t if t._base is None else t._base\n"},
    {"has_history(", R"(def has_history(t):
    try:
        return t.grad_fn is not None
    except RuntimeError:  # A view that autograd will not rebuild.
        return False
)"},
    {"leaves_behind(", R"(def leaves_behind(node):
    if hasattr(node, "variable"):
        return [node.variable]
    return [leaf for following, _ in node.next_functions if following for leaf in leaves_behind(following)]
)"},
});

constexpr std::string_view kCompare =
#include "repro/translate/templates/compare.py.inc"
    ;

class Exporter {
 public:
  Exporter(const Case& program, const oracle::TargetOptions& options, const oracle::Mismatch* failure)
      : program_(program),
        device_(options.device),
        target_(oracle::describe(options)),
        failure_(failure),
        given_tolerance_(options.has_tolerance() ? std::optional(ScriptTolerance{std::max(options.rtol, 0.0),
                                                                                 std::max(options.atol, 0.0)})
                                                 : std::nullopt),
        reference_(oracle::observe_untried(program)) {
    if (!reference_.invalid.empty()) throw InputError("the case is not valid: {}", reference_.invalid);
    if (!options.strict) oracle::forgive_layouts(reference_.run);
    if (failure != nullptr) {
      checks_ = {failure->check};
    } else {
      choose_checks();
    }
  }

  std::string text() const {
    std::string text = script_preamble(program_) + oracle::print_python(program_, device_);
    const std::string observe = observe_function();
    for (const auto& [use, helper] : kHelpers)
      text += contains(observe, use) ? fmt::format("\n\n{}", helper) : "";
    return fmt::format("{}\n\n{}\n\n{}\n\n{}\n\n{}", text, observe, agree_function(), kCompare,
                       main_block(main_statements()));
  }

 private:
  void choose_checks() {
    checks_ = target_.contract.promised;
    const bool multi_output = std::ranges::any_of(reference_.run, [](const oracle::Observation& call) {
      return std::ranges::any_of(call.tensors, &oracle::TensorObservation::is_multi_output_view);
    });
    if (multi_output || !has_gradients()) std::erase(checks_, "common-bases");
    if (!undefined_elements(reference_.run).empty()) std::erase(checks_, "write-through");
  }

  bool has_gradients() const { return reference_.features.has(oracle::Feature::Gradients); }
  bool wants(std::string_view names) const {
    return std::ranges::any_of(checks_,
                               [&](const std::string& check) { return contains(names, " " + check + " "); });
  }
  bool eager_stops(bool (*because)(std::string_view)) const {
    return std::ranges::any_of(reference_.run,
                               [&](const oracle::Observation& call) { return because(call.stopped); });
  }

  std::string observe_function() const {
    std::vector<std::string_view> before;
    std::string after;
    const auto add = [&](std::string_view first, std::string_view then) {
      for (const std::string_view line : split(first, "\n")) {
        if (!line.empty() && std::ranges::count(before, line) == 0) before.push_back(line);
      }
      after += then;
    };
    for (const Snippet& snippet : kSnippets) {
      if (wants(snippet.checks)) add(snippet.before, snippet.after);
    }
    const bool goes_on = wants(" gradients later-values errors crash timeout ");
    if (goes_on && program_.after) {
      // Eager raises after such a write, so it says what the gradients are without it.
      const std::string step = "for i, t in enumerate(after(args, outputs) or ()):\n";
      after += eager_stops(oracle::stopped_by_write)
                   ? "    if f is not fn:\n        after(args, outputs)\n"
                   : "    " + step + "        yield f\"result {i} of after\", t.tolist()\n";
    }
    const bool after_differentiates =
        program_.after && std::ranges::any_of(program_.after->statements,
                                              [](const Statement& one) { return one.op == "backward"; });
    if (wants(" gradients ") && after_differentiates && !eager_stops(oracle::stopped_by_write))
      add(kFindLeaves, replace_all(kGradients, "WHEN", " by after"));
    if (goes_on && has_gradients() && !eager_stops(oracle::stopped_by_earlier_backward)) add("", kBackward);
    if (wants(" gradients ") && has_gradients()) add(kFindLeaves, replace_all(kGradients, "WHEN", ""));
    if (wants(" later-values ") && (program_.after || has_gradients()) &&
        !eager_stops(oracle::stopped_by_write))
      add("", kAtEnd);
    if (wants(" write-through ")) add("", kWriteThrough);
    if (!contains(after, "yield")) after += "    yield \"all of it\", \"runs\"\n";

    const std::size_t outputs = program_.fn.returns.size();
    std::string text = "def observe(f, args):\n";
    for (const std::string_view line : before) text += fmt::format("{}\n", line);
    const std::string call = oracle::needs_a_caller(program_) ? "call(f, *args)" : "f(*args)";
    text += fmt::format("    outputs = {}\n", outputs == 0                      ? call + " or ()"
                                              : outputs == 1 && !program_.after ? "[" + call + "]"
                                                                                : call);
    if (contains(after, "tensors")) {
      text += "    tensors = {f\"input {i}\": t for i, t in enumerate(args)}\n";
      if (outputs > 0) text += "    tensors.update({f\"output {i}\": t for i, t in enumerate(outputs)})\n";
    }
    return text + after;
  }

  ScriptTolerance tolerance() const {
    if (given_tolerance_) return *given_tolerance_;
    ScriptTolerance found;
    for (const oracle::Observation& call : reference_.run) {
      for (const auto* tensors : {&call.tensors, &call.extras, &call.at_end}) {
        for (const oracle::TensorObservation& tensor : *tensors) {
          if (tensors == &call.extras || wants(" values later-values write-through "))
            found.cover(tensor.values);
        }
      }
      for (const oracle::InputObservation& input : call.inputs) {
        if (wants(" input-storages ")) found.cover(input.storage);
      }
      for (const oracle::Gradient& gradient : call.gradients) {
        if (gradient.values && wants(" gradients ")) found.cover(*gradient.values);
      }
    }
    return found;
  }

  /// For each tensor that is not simply equal, how far each element may be off. None is for one that is not
  /// compared, and -1 for a zero whose sign counts.
  std::string bounds_table() const {
    std::string table;
    for (const auto& [name, elements] : named_elements(reference_.run)) {
      std::vector<std::string> bounds;
      for (std::size_t i = 0; i < elements->size(); ++i) bounds.push_back(bound_of(*elements, i));
      const double distance = given_tolerance_ ? INFINITY : elements->most_distance();
      if (std::ranges::count(bounds, "0") < std::ssize(bounds))
        table +=
            fmt::format("        \"{}\": ({}, [{}]),\n", name,
                        std::isinf(distance) ? "None" : fmt::to_string(distance), fmt::join(bounds, ", "));
    }
    return table;
  }

  std::string bound_of(const oracle::Elements& elements, std::size_t index) const {
    const std::size_t parts = oracle::parts_of(elements.dtype);
    double bound = 0;
    for (std::size_t part = 0; part < parts && !elements.tolerance.empty(); ++part)
      bound += elements.tolerance[index * parts + part];
    if (given_tolerance_ && oracle::is_float_or_complex(elements.dtype))
      bound = given_tolerance_->relative * std::abs(elements[index]) + given_tolerance_->absolute;
    if (!elements.has_a_right_value(index) || !std::isfinite(bound)) return "None";
    const bool has_a_sign = parts == 1 && !elements.has_fixed_sign.empty() && elements.has_fixed_sign[index];
    return bound == 0 && has_a_sign && elements[index] == 0.0 && !given_tolerance_
               ? "-1"
               : fmt::format("{:.7g}", bound);
  }

  std::string agree_function() const {
    std::string text = "def agree(name, want, got):\n";
    if (const std::string table = bounds_table(); !table.empty()) text += fmt::format(kElementwise, table);
    // The rest have no name in the reference: the leaves behind an input, and all tensors once one is filled.
    const auto [relative, absolute] = tolerance();
    if (relative + absolute > 0 && wants(" gradients write-through ")) {
      // A tenth more, since they are printed with two digits.
      text += fmt::format(
          "    is_rough = name is None or \"leaf\" in name or \"filled\" in name\n"
          "    if is_rough and isinstance(want, list) and isinstance(got, list):\n"
          "        return len(want) == len(got) and all(agree(None, *pair) for pair in zip(want, got))\n"
          "    if isinstance(want, (float, complex)) and isinstance(got, type(want)):\n"
          "        if abs(want - got) <= {:.2g} * abs(want) + {:.2g} < float(\"inf\"):  # Rounding.\n"
          "            return True\n",
          1.1 * relative, 1.1 * absolute);
    }
    const bool has_sets = wants(" input-bases common-bases version-moves version-stays ");
    return text + (has_sets ? "    if isinstance(want, set):\n        return want <= got\n" : "") +
           "    return want == got or str(want) == str(got)  # NaN agrees with NaN.\n";
  }

  std::string main_statements() const {
    std::string text = target_.repro.define_compiled(program_, reference_);
    std::string arguments = "compiled";
    const bool raises =
        failure_ == nullptr || failure_->kind == oracle::Kind::Error || failure_->kind == oracle::Kind::Crash;
    if (raises)
      arguments += ", bug_raises=" + quoted_literal(failure_ != nullptr ? exception_type_of(*failure_) : "");
    if (eager_stops(oracle::stopped_by_write)) arguments += ", eager_raises=\"inplace operation\"";
    if (const std::string& context = target_.repro.around_compiled; !context.empty()) {
      text += fmt::format(
          "\ndef observe_compiled(f, args):\n    with {}:\n        return dict(observe(f, args))\n\n",
          context);
      arguments += ", observe_compiled=observe_compiled";
    }
    return text + fmt::format("sys.exit(compare({}))\n", arguments);
  }

  const Case& program_;
  std::string device_;
  oracle::Description target_;
  const oracle::Mismatch* failure_;
  std::optional<ScriptTolerance> given_tolerance_;
  std::vector<std::string> checks_;
  oracle::Reference reference_;
};

}  // namespace

std::string export_comparison(const Case& program, const oracle::TargetOptions& target,
                              const oracle::Mismatch* failure) {
  return Exporter(program, target, failure).text();
}

}  // namespace stridefuzz::repro
