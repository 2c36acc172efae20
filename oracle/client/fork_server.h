#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/process.h"

namespace stridefuzz::oracle {

/// The source of each file of the Python package, by its path.
const std::map<std::string, std::string>& package_modules();

/// A Python that has loaded PyTorch once, and forks a clean worker for whoever asks.
/// stridefuzz/_worker/fork_server.py is its other side. Processes that are forked from ours while it lives
/// use it too.
class ForkServer {
 public:
  /// The one that is running for that Python and device, or else a new one. `python` may be empty, for the
  /// one that this build's LibTorch came with. Throws InputError if there is no such program.
  static std::shared_ptr<ForkServer> of(const std::string& python, const std::string& device = "cpu");

  ForkServer(const std::string& python, const std::string& device);
  ~ForkServer();
  ForkServer(const ForkServer&) = delete;
  ForkServer& operator=(const ForkServer&) = delete;

  /// The descriptor of a new worker's channel. It prints where we do, and dies when that is closed. The
  /// server first compiles once with `backend`, which is one of PyTorch's own or empty.
  int fork_worker(std::string_view backend) const;

 private:
  bool is_alive() const;

  std::unique_ptr<Child> process_;
  int requests_ = -1;
};

std::string python_or_default(const std::string& python);

/// What a Python's environment needs besides ours, as "NAME=value".
std::vector<std::string> python_environment();

}  // namespace stridefuzz::oracle
