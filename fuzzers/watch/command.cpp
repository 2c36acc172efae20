#include "fuzzers/watch/command.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "oracle/client/fork_server.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

volatile std::sig_atomic_t running_command = 0;

/// A terminal sends Ctrl-C to the command too. What is sent to us alone is passed on.
void pass_on(int signal, siginfo_t* info, void* /*context*/) {
  if (running_command > 0 && info->si_code != SI_KERNEL) kill(running_command, signal);
}

std::vector<std::string> environment_with(const Path& package) {
  std::string path = package;
  std::vector<std::string> variables{"STRIDEFUZZ_PROGRAM=" + read_symlink(Path("/proc/self/exe")).string()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view value = variable.substr(variable.find('=') + 1);
    if (!variable.starts_with("PYTHONPATH=")) {
      variables.emplace_back(variable);
    } else if (!value.empty()) {
      path += fmt::format(":{}", value);
    }
  }
  variables.push_back("PYTHONPATH=" + path);
  return variables;
}

std::vector<char*> as_c_strings(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

int run_watched(const std::vector<std::string>& command, const Json& settings, const Path& folder) {
  for (const auto& [file, source] : oracle::package_modules())
    write_file(folder / "stridefuzz_watch" / file, source);
  write_file(folder / "sitecustomize.py", oracle::package_modules().at("_watch/sitecustomize.py"));
  write_file(folder / "settings.json", dump(settings));

  // What the command leaves running is its own affair.
  prctl(PR_SET_CHILD_SUBREAPER, 0);
  struct sigaction passing{};
  passing.sa_sigaction = pass_on;
  passing.sa_flags = SA_SIGINFO | SA_RESTART;
  constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};
  std::array<struct sigaction, kSignals.size()> before{};
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals[i], nullptr, &before[i]);
    if (before[i].sa_handler != SIG_IGN) sigaction(kSignals[i], &passing, nullptr);  // As under nohup.
  }
  std::vector<std::string> words = command;
  std::vector<std::string> variables = environment_with(folder);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0].c_str(), nullptr, nullptr, as_c_strings(words).data(),
                                 as_c_strings(variables).data());
  int status = 0;
  running_command = child;
  if (error == 0) waitpid(child, &status, 0);
  running_command = 0;
  for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before[i], nullptr);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (error != 0) throw InputError("cannot run '{}': {}", command[0], std::strerror(error));
  constexpr int kBySignal = 128;
  return WIFSIGNALED(status) ? kBySignal + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace stridefuzz::fuzzers
