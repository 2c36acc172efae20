#include "oracle/targets/schema_target.h"

#include <algorithm>

#include "oracle/reference/tensors.h"
#include "oracle/targets/schema_trial.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

using SchemaCheck = std::pair<std::string_view, schema_checks::Found (*)(const Stack&, const Trial&)>;

constexpr auto kChecks = std::to_array<SchemaCheck>({
    {"hidden-write", schema_checks::hidden_write},
    {"stray-write", schema_checks::stray_write},
    {"declared-aliasing", schema_checks::declared_aliasing},
    {"version-bump", schema_checks::version_bump},
    {"plain-form", schema_checks::plain_form},
    {"functionalize", schema_checks::functionalize},
    {"meta", schema_checks::meta},
});

class SchemaTarget : public Target, Watcher {
 public:
  explicit SchemaTarget(const TargetOptions& options) : checks_(kChecks.begin(), kChecks.end()) {
    std::vector<std::string> names;
    for (const auto& [name, check] : kChecks) names.emplace_back(name);
    for (const std::string& name : options.skipped_checks) {
      if (std::ranges::count(names, name) == 0)
        throw InputError("there is no check '{}'; the nearest is '{}'", name, nearest(name, names));
      std::erase_if(checks_, [&](const SchemaCheck& check) { return check.first == name; });
    }
  }

  bool needs_reference() const override { return false; }

  Verdict judge(const Case& program, const Reference& /*reference*/) override {
    found_.clear();
    try {
      for (const Block& call : program.calls) Frame(Frame().run(call), this).run(program.fn);
    } catch (const std::exception& error) {
      return {.status = Status::Invalid, .reason = message_of(error)};
    }
    std::ranges::stable_sort(found_, {}, &Mismatch::kind);
    return {.status = found_.empty() ? Status::Agreed : Status::Failed, .mismatches = found_};
  }

 private:
  void before(const Operator& op, const Stack& arguments) override {
    const Trial eager(op, replica(arguments));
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
  std::vector<Mismatch> found_;
};

}  // namespace

std::unique_ptr<Target> make_schema_target(const TargetOptions& options) {
  return std::make_unique<SchemaTarget>(options);
}

}  // namespace stridefuzz::oracle
