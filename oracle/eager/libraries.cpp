#include <algorithm>
#include <filesystem>
#include <map>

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

void load_library(const std::string& path) {
  // They stay loaded to the very end, since the dispatcher points into them.
  static auto& loaded = *new std::map<std::string, SharedLibrary>;
  const std::string absolute = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  if (loaded.contains(absolute)) return;
  const std::vector<std::string> before = operator_names();
  try {
    loaded.emplace(absolute, absolute);
  } catch (const EnvironmentError& error) {
    throw InputError("cannot load the library: {}", error.what());
  }
  const std::size_t known = registered().size();
  std::ranges::set_difference(operator_names(), before, std::back_inserter(registered()));
  if (registered().size() == known) throw InputError("{} registers no operator", path);
}

const std::vector<std::string>& custom_operators() { return registered(); }

}  // namespace stridefuzz::oracle
