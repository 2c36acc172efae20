#include <algorithm>
#include <filesystem>
#include <list>
#include <set>

#include "oracle/eager/schema.h"
#include "support/errors.h"
#include "support/shared_library.h"

namespace stridefuzz::oracle {
namespace {

std::vector<std::string>& registered() {
  static std::vector<std::string> names;
  return names;
}

}  // namespace

void load_operators(const std::string& name, const std::function<void()>& load) {
  static std::set<std::string> loaded;
  if (loaded.contains(name)) return;
  const std::vector<std::string> before = operator_names();
  load();
  loaded.insert(name);
  const std::size_t known = registered().size();
  std::ranges::set_difference(operator_names(), before, std::back_inserter(registered()));
  if (registered().size() == known) throw InputError("{} registers no operator", name);
}

void load_shared_library(const std::string& path) {
  const std::string absolute = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  load_operators(absolute, [&] {
    // They stay loaded to the very end, since the dispatcher points into them.
    static auto& libraries = *new std::list<SharedLibrary>;
    try {
      libraries.emplace_back(absolute);
    } catch (const EnvironmentError& error) {
      throw InputError("cannot load the library: {}", error.what());
    }
  });
}

const std::vector<std::string>& custom_operators() { return registered(); }

}  // namespace stridefuzz::oracle
