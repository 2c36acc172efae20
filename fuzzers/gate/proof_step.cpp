#include "fuzzers/gate/proof_step.h"

#include <fmt/ranges.h>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "engine/prove/prover.h"
#include "oracle/runner/proving.h"
#include "support/console.h"
#include "support/text.h"

namespace stridefuzz::fuzzers {
namespace {

using Answer = oracle::Claim::Answer;

constexpr std::size_t kMostWaiting = 4000;
// A pass that acts only on large tensors fires on nothing until the solver makes some.
constexpr std::size_t kOneUnfiredIn = 8;

std::string operators_of(const Case& program) {
  std::set<std::string_view> names;
  for (const Statement& statement : program.fn.statements) names.insert(statement.op);
  return fmt::to_string(fmt::join(names, " "));
}

}  // namespace

ProofStep::ProofStep(const CampaignOptions& options, GateResult& result, Check check,
                     std::function<bool()> is_over)
    : options_(options),
      result_(result),
      check_(std::move(check)),
      is_over_(std::move(is_over)),
      is_possible_(oracle::describe(options.target).prove && engine::has_solver()) {}

void ProofStep::offer(const Case& program, const oracle::Verdict& verdict) {
  if (!is_possible_ || !verdict.agreed() || waiting_.size() >= kMostWaiting) return;
  const bool overlaps = verdict.features.has(oracle::Feature::AliasedInputs);
  const std::size_t twins =
      twins_[fmt::format("{} {} {}", verdict.pass_fired(), overlaps, operators_of(program))]++;
  if (verdict.pass_fired() || twins == 0) waiting_.push_back({program, verdict.pass_fired(), twins});
}

void ProofStep::run(const std::function<bool()>& has_room) {
  if (waiting_.empty()) return;
  const console::Announcement announcement("proving");
  std::ranges::stable_sort(waiting_, {}, [](const Candidate& one) {
    return std::pair(one.twins, one.program.fn.statements.size());
  });
  for (std::size_t turn = 1; !waiting_.empty() && !is_over_() && has_room(); ++turn) {
    auto next = std::ranges::find(waiting_, turn % kOneUnfiredIn != 0, &Candidate::has_fired);
    if (next == waiting_.end()) next = waiting_.begin();
    Case program = std::move(next->program);
    waiting_.erase(next);
    prove(std::move(program), has_room);
  }
}

void ProofStep::prove(Case program, const std::function<bool()>& has_room) {
  program.dynamic = true;
  program.calls.resize(1);
  const auto fails = [&](const Case& solved) { return !is_over_() && check_(solved).failed(); };
  const oracle::Proofs proofs = oracle::prove(options_.target, program, {.wants_edges = true}, fails,
                                              [] { return Interrupts::count() > 0; });
  const auto is_proved = [](const oracle::Claim& claim) { return claim.answer == Answer::Proved; };
  if (!proofs.claims.empty() && std::ranges::all_of(proofs.claims, is_proved)) {
    ++result_.proved;
    result_.proved_for_all_sizes +=
        std::ranges::none_of(proofs.claims, &oracle::Claim::has_concrete_sizes) ? 1 : 0;
  } else if (!proofs.claims.empty()) {
    ++result_.unproved;
    console::explain("Not proved: {}\n{}", std::ranges::find_if_not(proofs.claims, is_proved)->detail,
                     print_case(program));
  }
  if (const auto claim = std::ranges::find_if(proofs.claims, &oracle::Claim::is_too_large_to_run);
      claim != proofs.claims.end())
    report_without_a_run(program, *claim);
  for (const std::string& edge : proofs.edges) {
    if (has_room() && explored_.insert(edge).second) fails(parse_case(edge));
  }
}

void ProofStep::report_without_a_run(const Case& program, const oracle::Claim& claim) {
  const std::string id = "values-too-large";
  if (std::ranges::count(result_.findings(), id, &repro::Finding::id) > 0) return;
  const oracle::Mismatch mismatch{oracle::Kind::Values, "proof", "the solver finds that " + claim.detail};
  const std::string command = "stridefuzz prove reduced.case " + options_.target.flags();
  repro::Evidence evidence{
      .original = program,
      .reduced = {program, mismatch},
      .title = fmt::format("[{}] wrong values in a call that is too large to run", claim.pass),
      .blame = oracle::describe(options_.target).locate({}),
      .python = fmt::format("# No call that shows it can be run. This has the numbers:\n# {}\n",
                            comment_text(command)),
      .signature = {mismatch.kind},
      .command = command};
  result_.summary.add(repro::write_finding(options_.out / "findings" / id, evidence, options_.target));
}

}  // namespace stridefuzz::fuzzers
