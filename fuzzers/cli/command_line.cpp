// From the words of the command line to a call.

#include "fuzzers/cli/command_table.h"
#include "fuzzers/nightly/build_name.h"
#include "oracle/client/fork_server.h"
#include "oracle/client/library.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"
#include "support/version.h"

namespace stridefuzz::cli {
namespace {

/// CLI11 takes the arguments in reverse. It would end the subcommand at `--`, so that is dropped, and a later
/// word that begins with a dash gets "./" in front.
std::vector<std::string> words_for_cli11(std::span<char*> arguments) {
  std::vector<std::string> words;
  bool are_paths = false;
  for (const std::string word : arguments) {
    if (word == "--" && !std::exchange(are_paths, true)) continue;
    words.insert(words.begin(), are_paths && word.starts_with('-') ? "./" + word : word);
  }
  return words;
}

/// Throws InputError for the first word that no command or flag has taken.
void refuse_extras(const CLI::App& app) {
  std::vector<std::string> extras = app.remaining(true);
  if (extras.empty()) return;
  const std::string word = extras.front().substr(0, extras.front().find('='));
  std::vector<std::string> names;
  if (app.get_subcommands().empty()) {
    for (const Command& command : all_commands()) names.emplace_back(command.name);
    throw InputError("there is no command '{}'; the nearest is '{}'", word, nearest(word, names));
  }
  const CLI::App& command = *app.get_subcommands().front();
  if (!word.starts_with('-'))
    throw InputError("{} does not know what to do with '{}'{}", command.get_name(), word,
                     command.get_name() == "watch" ? "; put -- before the command" : "");
  for (const CLI::Option* option : command.get_options()) names.push_back(option->get_name());
  throw InputError("{} has no flag {}; the nearest is {}", command.get_name(), word, nearest(word, names));
}

}  // namespace

int run_command_line(int argc, char** argv) {
  CLI::App app("Fuzzing and differential testing for tensor compilers, where tensors share memory.",
               "stridefuzz");
  app.set_version_flag(
      "--version", fmt::format("stridefuzz {}\nIt is the build {}, against {}.\nIts Python is {}.", kVersion,
                               fuzzers::build_name(), STRIDEFUZZ_BUILT_WITH, oracle::python_or_default("")));
  app.footer(
      "Exit status: 0 no finding, 1 findings, 2 bad usage or input, 3 the harness or its environment "
      "failed, 4 inconclusive.");
  app.allow_extras()->require_subcommand(0, 1);
  Flags flags;
  for (const Command& command : all_commands()) {
    CLI::App& parser = *app.add_subcommand(command.name, command.purpose);
    parser.footer(fmt::format("Example: stridefuzz {}", command.example));
    command.describe(parser, flags);
  }
  std::span<char*> arguments = std::span(argv, argc).subspan(1);
  if (!arguments.empty() && arguments[0] == std::string_view("watch")) {
    const auto dashes = std::ranges::find(arguments, std::string_view("--"));
    if (dashes != arguments.end()) flags.command.assign(dashes + 1, arguments.end());
    arguments = {arguments.begin(), dashes};
  }
  try {
    app.parse(words_for_cli11(arguments));
  } catch (const CLI::Success& success) {
    return app.exit(success);
  } catch (const CLI::ParseError& error) {
    refuse_extras(app);
    throw InputError("{}", error.what());
  }
  refuse_extras(app);
  refuse_to_overwrite_an_input(flags);
  for (std::string& library : flags.campaign.target.libraries) {
    library = oracle::library_name(library);
    oracle::load_library(library, flags.pythons.empty() ? flags.target().python : flags.pythons.front());
  }
  for (const Command& command : all_commands()) {
    if (!app.got_subcommand(command.name)) continue;
    const auto is_given = [&](const char* name) {
      const CLI::Option* option = app.get_subcommand(command.name)->get_option_no_throw(name);
      return option != nullptr && option->count() > 0;
    };
    flags.names_target = is_given("--target");
    flags.names_out = is_given("--out");
    console::open(flags.verbose);
    const std::shared_ptr<void> python = complete_targets(flags);
    return command.run(flags);
  }
  fmt::print(stderr, "{}", app.help());
  return 2;
}

}  // namespace stridefuzz::cli
