#include "oracle/targets/wire.h"

#include "corpus/format/edit.h"
#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "support/json.h"

namespace stridefuzz::oracle {

std::string encode(std::span<const Case> batch) {
  Json cases = Json::array();
  for (const Case& program : batch) {
    std::vector<int> lines;
    for (const Block* block : blocks_of(program)) {
      for (const Statement& statement : block->statements) lines.push_back(statement.position.line);
    }
    cases.push_back({{"text", print_case(program)}, {"lines", lines}});
  }
  return dump(cases);
}

std::vector<Case> decode_cases(std::string_view line) {
  std::vector<Case> batch;
  for (const Json& entry : Json::parse(line)) {
    auto original = entry.at("lines").begin();
    for (Block* block : blocks_of(batch.emplace_back(parse_case(entry.at("text").get<std::string>())))) {
      for (Statement& statement : block->statements) statement.position.line = *original++;
    }
  }
  return batch;
}

std::string encode(const Verdict& verdict) {
  return dump(Json::array({verdict.status, verdict.reason, verdict.mismatches, verdict.notes,
                           verdict.features.bits.to_ullong(), verdict.feedback}));
}

Verdict decode_verdict(std::string_view line) {
  const Json parts = Json::parse(line);
  return {parts[0], parts[1], parts[2], parts[3], {parts[4].get<std::uint64_t>()}, parts[5]};
}

}  // namespace stridefuzz::oracle
