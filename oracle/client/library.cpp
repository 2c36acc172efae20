#include "oracle/client/library.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <list>

#include "oracle/client/worker.h"
#include "oracle/eager/proxy.h"
#include "oracle/eager/schema.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

bool is_a_module(const std::string& name) { return !contains(name, "/"); }

/// FILE.py:NAME or module:NAME, for a pass that defines its operators as it is made.
bool is_a_factory(const std::string& name) { return contains(name.substr(name.rfind('/') + 1), ":"); }

bool is_a_shared_library(const std::string& name) {
  return !is_a_module(name) && !has_extension(name, ".py") && !is_a_factory(name);
}

struct PythonLibraries {
  WorkerSettings settings;
  std::shared_ptr<ForkServer> server;
  std::vector<Json> samples;
  bool use_triton = false;
};

PythonLibraries& loaded() {
  static PythonLibraries libraries;
  return libraries;
}

Json call_operator(const Json& request) {
  // Each process needs a worker of its own. One that it has inherited is not its to end.
  static auto& workers = *new std::list<PythonWorker>;
  static pid_t owner = 0;
  if (owner != getpid()) workers.emplace_back(loaded().settings);
  owner = getpid();
  workers.back().send(request);
  return workers.back().reply();
}

void load_python_library(const std::string& name, const std::string& python) {
  PythonLibraries& libraries = loaded();
  libraries.server = ForkServer::of(python);
  libraries.settings.python = python;
  libraries.settings.libraries.push_back(name);
  PythonWorker worker(libraries.settings);
  worker.send({{"do", "describe_library"}});
  const Json description = worker.reply();
  for (const Json& op : description.at("operators"))
    register_proxy(op.at("schema"), op.at("has_fake"), call_operator);
  for (const Json& sample : description.at("samples")) libraries.samples.push_back(sample);
  libraries.use_triton |= description.at("uses_triton").get<bool>();
}

}  // namespace

std::string library_name(const std::string& given) {
  if (is_a_factory(given))
    return library_name(given.substr(0, given.rfind(':'))) + given.substr(given.rfind(':'));
  const bool is_a_file = !is_a_module(given) || has_extension(given, ".py") || has_extension(given, ".so") ||
                         std::filesystem::is_regular_file(given);
  return is_a_file ? std::filesystem::absolute(given).lexically_normal().string() : given;
}

void load_library(const std::string& name, const std::string& python) {
  if (is_a_shared_library(name)) return load_shared_library(name);
  load_operators(name, [&] { load_python_library(name, python); });
}

std::vector<Json> samples_of(const std::string& op) {
  std::vector<Json> found;
  for (const Json& sample : loaded().samples) {
    if (sample.at("op") == op) found.push_back(sample);
  }
  return found;
}

bool libraries_use_triton() { return loaded().use_triton; }

std::string statements_that_load(const std::vector<std::string>& libraries) {
  std::string text;
  for (const std::string& library : libraries) {
    const std::string name = is_a_factory(library) ? library.substr(0, library.rfind(':')) : library;
    if (is_a_shared_library(name)) {
      text += fmt::format("torch.ops.load_library({})\n", quoted_literal(name));
      continue;
    }
    const std::filesystem::path folder =
        is_a_module(name) ? std::filesystem::current_path() : std::filesystem::path(name).parent_path();
    // The operators last only as long as the library's names do.
    const std::string variable = fmt::format("library{}", &library - libraries.data());
    text += fmt::format(
        "sys.path.append({})\n{} = {}({})\n", quoted_literal(folder.string()), variable,
        is_a_module(name) ? "__import__(\"importlib\").import_module" : "__import__(\"runpy\").run_path",
        quoted_literal(name));
    if (is_a_factory(library))
      text += fmt::format("{}_made = {}[{}]()\n", variable,
                          is_a_module(name) ? "vars(" + variable + ")" : variable,
                          quoted_literal(library.substr(name.size() + 1)));
  }
  return text;
}

}  // namespace stridefuzz::oracle
