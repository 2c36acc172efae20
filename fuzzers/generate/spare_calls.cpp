#include "fuzzers/generate/spare_calls.h"

#include <algorithm>

#include "corpus/format/constructs.h"
#include "fuzzers/generate/special_values.h"
#include "fuzzers/generate/surroundings.h"

namespace stridefuzz::fuzzers {
namespace {

Block another_call(Random& random, Block call, bool is_dynamic) {
  if (call.statements.empty()) return call;
  if (random.chance(0.7)) {
    (random.chance(0.7) ? nudge : random.chance(0.5) ? give_special_values : give_other_values)(random, call);
    return call;
  }
  InputKinds kinds = input_kinds_of(call);
  if (kinds.empty()) return call;
  if (is_dynamic && random.chance(0.6)) kinds = with_other_sizes(random, std::move(kinds));
  call = make_call(random.next(), kinds, 0.7);
  for (std::size_t i = 0; i < call.names.size(); ++i) call.names[i] = fmt::format("x{}", i);
  return call;
}

}  // namespace

std::vector<Block> spare_calls_for(Random& random, const Case& program, int count) {
  std::vector<Block> calls;
  if (program.warm_cache || std::ranges::any_of(program.calls, keeps_state)) return calls;
  while (count-- > 0) {
    const Block& model = random.pick(program.calls);
    Block call = another_call(random, model, program.dynamic);
    if (call.statements != model.statements && std::ranges::count(calls, call) == 0)
      calls.push_back(std::move(call));
  }
  return calls;
}

void add_spare_calls(Random& random, Case& program) {
  Case alone = program;
  for (Block& call : spare_calls_for(random, program, 4)) {
    alone.calls = {std::move(call)};
    alone.calls[0].is_spare = false;
    if (is_valid(alone)) program.calls.emplace_back(alone.calls[0]).is_spare = true;
  }
}

}  // namespace stridefuzz::fuzzers
