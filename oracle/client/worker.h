#pragma once

#include "oracle/client/fork_server.h"
#include "oracle/printer/printer.h"
#include "support/json.h"

// This folder is all that talks to Python. The package in oracle/python/
// runs inside the user's Python, where it measures and never judges. A worker is one process of that package,
// and readings.h turns what it measured into the observations that the checks take.
namespace stridefuzz::oracle {

struct WorkerSettings {
  std::string python;
  std::string device = "cpu";
  std::vector<std::string> libraries;
  std::string backend;       // Without one it only imports, and runs in eager.
  std::string warm_backend;  // The one of PyTorch's own that is most like it.
  std::string pass;
  std::string stage;  // Of the pass.
  bool compiled_autograd = false;
  bool hunting = false;
  std::string mode;
  std::vector<std::string> options;  // As KEY=VALUE.
  std::string adapter;               // The target's name, in place of a backend.
};

/// The request, with the source, the file and the variation of the program added.
Json with_program(Json request, const PythonProgram& program);

/// It has no limits and never restarts: it belongs in a supervised process, which dies when it does.
class PythonWorker {
 public:
  /// Throws InputError for a bad --python or backend, and EnvironmentError when torch cannot work.
  explicit PythonWorker(const WorkerSettings& settings);

  void ask(std::string_view action, const PythonProgram& program);
  /// Sends the request with the program in it, and gives the reply.
  Json ask_about(const PythonProgram& program, Json request);
  void send(const Json& message) { connection_.channel.send(dump(message)); }
  /// Throws InputError for a bad program.
  Json reply();

  /// The release, the device, and the lines that it watches.
  const Json& about() const { return about_; }

  /// Runs a file or a module in a worker that has nothing set up. Returns the exit status, or minus the
  /// signal.
  static int run_script(const WorkerSettings& settings, const std::string& name);

 private:
  struct Connection {
    explicit Connection(const WorkerSettings& settings);
    ~Connection();
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    Json receive();

    std::shared_ptr<ForkServer> server;
    Channel channel;
  };

  Connection connection_;
  Json about_;
};

}  // namespace stridefuzz::oracle
