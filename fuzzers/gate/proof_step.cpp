#include "fuzzers/gate/proof_step.h"

#include <fmt/ranges.h>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "engine/prove/prover.h"
#include "oracle/runner/proving.h"
#include "oracle/targets/gate.h"
#include "oracle/targets/registry.h"
#include "support/console.h"
#include "support/process.h"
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

/// Two inputs whose distance is a symbol, so that one proof covers every overlap on that side of the guards.
std::vector<Case> programs_on_one_storage() {
  std::vector<Case> programs;
  for (const char* layout : {"[4], [1]", "[2, 3], [3, 1]"}) {
    for (const int offset : {8, 1}) {
      for (const char* body : {"add_.Tensor(a, 1)\nc = mul.Tensor(a, b)", "c = mul.Tensor(b, 2)\ncopy_(a, c)",
                               "c = clone(b)\nzero_(a)"}) {
        programs.push_back(parse_case(fmt::format(
            "stridefuzz case 2\ndynamic\nfn(a, b):\n{0}\nreturn c\ncall:\nx = tensor(float32, [16])\n"
            "y = as_strided(x, {1}, 0)\nz = as_strided(x, {1}, {2})\nreturn y, z\n",
            body, layout, offset)));
      }
    }
  }
  return programs;
}

}  // namespace

ProofStep::ProofStep(const CampaignOptions& options, GateResult& result, Check check,
                     std::function<bool()> is_over)
    : options_(options),
      result_(result),
      check_(std::move(check)),
      is_over_(std::move(is_over)),
      is_possible_(oracle::describe(options.target).prove && engine::has_solver()) {}

std::optional<ProofStep::Candidate> ProofStep::candidate_for(const Case& program,
                                                             const oracle::Verdict& verdict, bool is_solved) {
  if (!is_possible_ || !verdict.agreed()) return std::nullopt;
  const bool has_guarded = std::ranges::count(verdict.notes, oracle::kPassGuarded) > 0;
  const bool overlaps = verdict.features.has(oracle::Feature::AliasedInputs);
  const std::size_t twins = twins_[fmt::format(
      "{} {}", std::array{verdict.pass_fired(), has_guarded, overlaps, is_solved}, operators_of(program))]++;
  const bool meets_the_pass = verdict.pass_fired() || has_guarded;
  return meets_the_pass || twins == 0
             ? std::optional(Candidate{program, meets_the_pass, overlaps, is_solved, twins})
             : std::nullopt;
}

void ProofStep::offer(const Case& program, const oracle::Verdict& verdict) {
  if (std::optional<Candidate> candidate =
          waiting_.size() < kMostWaiting ? candidate_for(program, verdict, false) : std::nullopt)
    waiting_.push_back(std::move(*candidate));
}

void ProofStep::run(const std::function<bool()>& has_room) {
  if (waiting_.empty()) return;
  const console::Announcement announcement("proving");
  std::ranges::stable_sort(waiting_, {}, [](const Candidate& one) {
    return std::pair(one.twins, one.program.fn.statements.size());
  });
  std::ptrdiff_t first = 0;
  for (const Case& program : programs_on_one_storage()) {
    if (is_over_() || !has_room()) return;
    const std::optional<Candidate> candidate = candidate_for(program, check_(program), false);
    if (candidate && candidate->meets_the_pass) waiting_.insert(waiting_.begin() + first++, *candidate);
  }
  for (std::size_t turn = 1; !waiting_.empty() && !is_over_() && has_room(); ++turn) {
    auto next = std::ranges::find_if(waiting_, [&](const Candidate& one) {
      if (turn % kOneUnfiredIn == 0)
        return !one.meets_the_pass && (one.overlaps || turn / kOneUnfiredIn % 2 == 1);
      return one.is_solved || (one.meets_the_pass && (one.overlaps || turn % 2 == 1));
    });
    if (next == waiting_.end()) next = std::ranges::find(waiting_, true, &Candidate::meets_the_pass);
    if (next == waiting_.end()) next = waiting_.begin();
    const Candidate candidate = std::move(*next);
    waiting_.erase(next);
    prove(candidate, has_room);
  }
}

void ProofStep::explore(Case edge, const Candidate& parent, bool has_fired) {
  const oracle::Verdict verdict = check_(edge);
  // Beyond a guard lies another compilation, with guards of its own.
  if (parent.is_solved || has_fired || !verdict.pass_fired()) return;
  edge.calls = {Block(edge.calls.back())};
  if (std::optional<Candidate> candidate = candidate_for(edge, verdict, true);
      candidate && candidate->twins == 0)
    waiting_.insert(waiting_.begin(), std::move(*candidate));
}

void ProofStep::prove(const Candidate& candidate, const std::function<bool()>& has_room) {
  Case program = candidate.program;
  program.notes = {};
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
    if (!is_over_() && has_room() && explored_.insert(edge).second)
      explore(parse_case(edge), candidate, !proofs.claims.empty());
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
