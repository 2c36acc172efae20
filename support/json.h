#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace stridefuzz {

using Json = nlohmann::json;

/// Never throws: paths and other programs' messages need not be UTF-8.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace stridefuzz
