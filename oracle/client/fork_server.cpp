#include "oracle/client/fork_server.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "support/errors.h"
#include "support/json.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

bool can_run(const std::string& program) {
  if (contains(program, "/"))
    return access(program.c_str(), X_OK) == 0 && !std::filesystem::is_directory(program);
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ":"), [&](std::string_view folder) {
    return can_run(fmt::format("{}/{}", folder, program));
  });
}

}  // namespace

const std::map<std::string, std::string>& package_modules() {
  static const std::map<std::string, std::string> modules{
#include "oracle/python/stridefuzz/files.inc"
  };
  return modules;
}

std::string python_or_default(const std::string& python) {
  return python.empty() ? STRIDEFUZZ_PYTHON : python;
}

std::vector<std::string> python_environment() {
  // A graph from a cache would not be this program's verdict. Idle threads must not spin against the time
  // limit.
  std::vector<std::string> settings{"OMP_WAIT_POLICY=passive",
                                    "TORCHINDUCTOR_COMPILE_THREADS=1",
                                    "TORCHINDUCTOR_FX_GRAPH_CACHE=0",
                                    "TORCHINDUCTOR_AUTOGRAD_CACHE=0",
                                    "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE=0",
                                    "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE=0",
                                    "STRIDEFUZZ_NOT_WATCHED=1",
                                    "PYTHONHASHSEED=0",
                                    "PYTHONFAULTHANDLER=1",
                                    "PYTHONUNBUFFERED=1",
                                    "PYTHONDONTWRITEBYTECODE=1"};
  if (std::getenv("CXX") == nullptr && !can_run("g++")) settings.emplace_back("CXX=" STRIDEFUZZ_BUILD_CXX);
  return settings;
}

std::shared_ptr<ForkServer> ForkServer::of(const std::string& python, const std::string& device) {
  static std::map<std::pair<std::string, std::string>, std::weak_ptr<ForkServer>> running;
  std::weak_ptr<ForkServer>& known = running[{python, device}];
  std::shared_ptr<ForkServer> server = known.lock();
  if (!server || !server->is_alive()) known = server = std::make_shared<ForkServer>(python, device);
  return server;
}

ForkServer::ForkServer(const std::string& python, const std::string& device) {
  constexpr double kSecondsToGreet = 300;
  const std::string program = python_or_default(python);
  if (!can_run(program)) throw InputError("cannot run the Python '{}': there is no such program", program);
  // `python -c` would import from the working folder, which may be a stranger's.
  constexpr const char* kStart = "import sys; sys.path[:] = filter(None, sys.path); exec(sys.argv.pop())";
  process_ = Child::program({program, "-c", kStart, package_modules().at("_worker/bootstrap.py")},
                            python_environment());
  // A device that has been opened cannot be used after a fork.
  process_->channel().send(dump({{"modules", package_modules()}, {"may_load_torch", device == "cpu"}}));
  if (!process_->channel().receive(kSecondsToGreet)) {
    process_->finish(1);
    throw EnvironmentError("{} {} before it had loaded PyTorch:\n{}", program, process_->ending(),
                           process_->output());
  }
  requests_ = share_with_children(process_->channel().descriptor());
}

ForkServer::~ForkServer() { stop_sharing(requests_); }

bool ForkServer::is_alive() const {
  pollfd socket{requests_, POLLRDHUP, 0};
  return poll(&socket, 1, 0) <= 0;
}

int ForkServer::fork_worker(std::string_view backend) const {
  const auto [ours, theirs] = make_socket_pair();
  // If the server has gone, the worker's channel is simply found closed.
  Channel(requests_).send(fmt::format("{:31.31}", backend), std::array{theirs, STDERR_FILENO});
  close(theirs);
  return ours;
}

}  // namespace stridefuzz::oracle
