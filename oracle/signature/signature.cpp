#include "oracle/signature/signature.h"

namespace stridefuzz::oracle {

void to_json(Json& json, const Signature& signature) {
  const auto& [kind, fingerprint, traits, place, granularity, is_located, is_early, workarounds, builtin,
               culprit] = signature;
  json = {{"kind", format_as(kind)}, {"gist", fingerprint},  {"traits", traits},
          {"place", place},          {"grain", granularity}, {"is_located", is_located},
          {"is_early", is_early},    {"cures", workarounds}, {"builtin", builtin},
          {"culprit", culprit}};
}

void from_json(const Json& json, Signature& signature) {
  // The mildest kind explains the least.
  const Kind kind = kind_named(json.at("kind").get<std::string>()).value_or(Kind::Accepts);
  signature = {kind,
               json.at("gist"),
               json.at("traits"),
               json.at("place"),
               json.at("grain"),
               json.at("is_located"),
               json.at("is_early"),
               json.at("cures"),
               json.at("builtin"),
               json.value("culprit", "")};
}

}  // namespace stridefuzz::oracle
