// Eager LibTorch itself, held to each operator's schema, to its other forms, to Functionalize and to Meta.

#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "oracle/checks/evidence.h"
#include "oracle/client/library.h"
#include "oracle/eager/tensors.h"
#include "oracle/schema/trial.h"
#include "oracle/targets/target.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::string_view kShowWrites =
#include "oracle/targets/templates/show_writes.py.inc"
    ;

using SchemaCheck = std::pair<std::string_view, schema_checks::Found (*)(const Stack&, const Trial&)>;

constexpr auto kChecks = std::to_array<SchemaCheck>({
    {"hidden-write", schema_checks::hidden_write},
    {"stray-write", schema_checks::stray_write},
    {"declared-aliasing", schema_checks::declared_aliasing},
    {"version-bump", schema_checks::version_bump},
    {"plain-form", schema_checks::plain_form},
    {"layout", schema_checks::layout},
    {"functionalize", schema_checks::functionalize},
    {"meta", schema_checks::meta},
});

class SchemaTarget : public Target, Watcher {
 public:
  explicit SchemaTarget(const TargetOptions& options) : checks_(kChecks.begin(), kChecks.end()) {
    std::vector<std::string> names{"kernels"};
    for (const auto& [name, check] : kChecks) names.emplace_back(name);
    for (const std::string& name : options.skipped_checks) {
      if (std::ranges::count(names, name) == 0)
        throw InputError("there is no check '{}'; the nearest is '{}'", name, nearest(name, names));
      std::erase_if(checks_, [&](const SchemaCheck& check) { return check.first == name; });
      checks_kernels_ &= name != "kernels";
    }
  }

  bool needs_reference() const override { return false; }

  Verdict judge(const Case& program, const Reference& /*reference*/) override {
    found_.clear();
    try {
      for (std::size_t call = 0; call < program.calls.size(); ++call)
        Frame(arguments_of_call(program, call), this).run(program.fn);
    } catch (const EnvironmentError&) {
      throw;
    } catch (const std::exception& error) {
      if (std::ranges::count(found_, "kernels", &Mismatch::check) == 0)
        return Verdict::invalid(invalid_code_in(error), message_of(error));
    }
    std::ranges::stable_sort(found_, {}, &Mismatch::kind);
    return decided({.mismatches = found_, .calls = program.calls.size()});
  }

 private:
  void before(const Operator& op, const Stack& arguments) override {
    std::optional<Trial> trial;
    try {
      trial.emplace(op, replica(arguments));
    } catch (const KernelFault& fault) {
      if (!checks_kernels_) throw;
      found_.push_back(kernel_fault(fault.kind, fault.what()));
      found_.back().message.insert(0, fmt::format("{}: ", split(op.schema.text, "(")[0]));
      throw;
    }
    const Trial& eager = *trial;
    for (const auto& [name, check] : checks_) {
      schema_checks::Found mismatch =
          std::ranges::count(found_, name, &Mismatch::check) == 0 ? check(arguments, eager) : std::nullopt;
      if (!mismatch) continue;
      mismatch->check = name;
      mismatch->message = fmt::format("{}: {}", split(op.schema.text, "(")[0], mismatch->message);
      found_.push_back(std::move(*mismatch));
    }
  }

  void after(const Operator& /*op*/, const Stack& /*arguments*/, const Stack& /*results*/) override {}

  std::vector<SchemaCheck> checks_;
  bool checks_kernels_ = true;
  std::vector<Mismatch> found_;
};

std::vector<std::size_t> written_parameters(const Statement& statement) {
  const Schema& schema = *find_schema(statement.op);
  const std::vector<const Expr*> given = schema.bind(statement);
  std::vector<std::size_t> written;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr || !schema.arguments[i].written) continue;
    for (const Var var : uses_of({.arguments = {*given[i]}})) written.push_back(index_of(var));
  }
  return written;
}

/// A Python expression that is true of an argument that shows the failure, or "".
std::string python_test_for(const Statement& statement, std::string_view check) {
  const std::vector<std::size_t> written = written_parameters(statement);
  if (check == "hidden-write")
    return fmt::format("i not in {} and (changed or t.untyped_storage().nbytes() != old.nbytes)", written);
  if (check == "version-bump")
    return fmt::format("i in {} and (changed or own and not old.numel()) and t._version == version", written);
  return check == "stray-write" ? "changed - own" : "";
}

std::string repro_main(const TargetOptions& options, const Case& program, const Mismatch& mismatch) {
  if (program.fn.statements.size() != 1) return "";
  const std::string test = python_test_for(program.fn.statements[0], mismatch.check);
  if (test.empty()) return "";
  const std::string text = fmt::format("{}\n{}", kShowWrites, statements_that_load(options.libraries));
  return text +
         fmt::format(
             "raise SystemExit(show_writes(fn, calls, lambda i, t, old, version, changed, own: {}))\n", test);
}

}  // namespace

Description describe_schema(const TargetOptions& options) {
  return {.start = [options] { return std::make_unique<SchemaTarget>(options); },
          .merge_target = options.name,
          .locate = [is_users = !options.libraries.empty()](
                        const Experiments&) { return Blame{is_users ? "the library" : "LibTorch"}; },
          .repro = {.main = std::bind_front(repro_main, options)}};
}

}  // namespace stridefuzz::oracle
