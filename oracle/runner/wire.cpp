#include "oracle/runner/wire.h"

#include "corpus/format/edit.h"
#include "corpus/format/parse.h"
#include "corpus/format/print.h"

namespace stridefuzz::oracle {

void to_json(Json& json, const Features& features) { json = features.bits.to_string(); }

void from_json(const Json& json, Features& features) {
  features.bits = decltype(features.bits)(json.get<std::string>());
}

Json encode_case(const Case& program) {
  std::vector<int> lines;
  for (const Block* block : blocks_of(program)) {
    for (const Statement& statement : block->statements) lines.push_back(statement.position.line);
  }
  return {{"text", print_case(program)}, {"lines", lines}};
}

Case decode_case(const Json& json) {
  Case program = parse_case(json.at("text").get<std::string>());
  auto line = json.at("lines").begin();
  for (Block* block : blocks_of(program)) {
    for (Statement& statement : block->statements) statement.position.line = *line++;
  }
  return program;
}

}  // namespace stridefuzz::oracle
