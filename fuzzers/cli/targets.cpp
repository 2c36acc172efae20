// What only Python can tell of the targets that the flags name. It is asked once, before the command.

#include "fuzzers/cli/commands.h"
#include "oracle/runner/runner.h"
#include "support/console.h"
#include "support/errors.h"

namespace stridefuzz::cli {
namespace {

class Inquirer {
 public:
  explicit Inquirer(const std::string& python) : target_{.python = python} {}

  /// Nothing if that fails, since the target fails likewise as it starts, where the command expects it.
  std::optional<Json> ask(const Json& request, const std::string& doing) {
    try {
      python = oracle::ForkServer::of(target_.python);
      return oracle::ask_python(target_, request, doing);
    } catch (const Error& error) {
      console::explain("The command will say this itself: {}", error.what());
      return std::nullopt;
    }
  }

  std::shared_ptr<oracle::ForkServer> python;

 private:
  oracle::TargetOptions target_;
};

/// Inductor's own forms of pass belong in Inductor.
void place_fx_pass(oracle::TargetOptions& target, Inquirer& inquirer) {
  if (target.stage.empty()) {
    const auto form = inquirer.ask({{"do", "form_of_pass"}, {"pass", target.pass}}, "loading the pass");
    if (form && form->at("is_inductors")) target.stage = "post-grad";
  }
  target.name = target.stage.empty() ? oracle::kTargetForFxPasses : oracle::kTargetForStages;
}

void add_self_description(oracle::TargetOptions& options, const std::string& name, Inquirer& inquirer) {
  const oracle::Description target = oracle::describe({.name = name});
  if (!target.describes_itself || options.self_descriptions.contains(name)) return;
  if (const auto said = inquirer.ask({{"do", "describe_compiler"}, {"target", name}}, "loading " + name))
    options.self_descriptions[name] = dump(*said);
  if (target.earlier_stage) add_self_description(options, target.earlier_stage->name, inquirer);
}

}  // namespace

std::shared_ptr<void> complete_targets(Flags& flags) {
  oracle::TargetOptions& target = flags.campaign.target;
  Inquirer inquirer(flags.pythons.empty() ? target.python : flags.pythons.front());
  if (!flags.names_target && target.has_fx_pass()) place_fx_pass(target, inquirer);
  for (const std::string& name :
       flags.names_target&& flags.targets.empty() ? std::vector{target.name} : flags.targets)
    add_self_description(target, name, inquirer);
  return inquirer.python;
}

bool has_triton(const std::string& python) {
  const std::optional<Json> answer = Inquirer(python).ask({{"do", "has_triton"}}, "looking for Triton");
  return answer && answer->at("has_triton");
}

std::shared_ptr<void> add_self_descriptions(oracle::TargetOptions& target) {
  Inquirer inquirer(target.python);
  add_self_description(target, target.name, inquirer);
  return inquirer.python;
}

}  // namespace stridefuzz::cli
