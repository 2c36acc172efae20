#include "fuzzers/campaign/libfuzzer/hooks.h"

#include <algorithm>
#include <array>

#include "corpus/format/parse.h"
#include "corpus/format/print.h"
#include "fuzzers/generate/generate.h"
#include "oracle/eager/schema.h"
#include "support/activity.h"
#include "support/errors.h"

namespace stridefuzz::fuzzers {
namespace {

// Each counter keeps an input alive, so there are not many.
[[gnu::used, gnu::section("__libfuzzer_extra_counters")]] std::array<std::uint8_t, 4096> counters;

std::optional<Policy> chosen_policy;
std::function<const Case*()> seed_source;

// libFuzzer hands each mutant straight back, to run it and then to mutate it again.
std::string latest_text;
std::optional<Case> latest;

std::optional<Case> parsed(std::string_view text) {
  if (text.empty()) return std::nullopt;
  try {
    Case program = parse_case(text);
    oracle::check_operators(program, "");
    return program;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::string_view as_text(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// libFuzzer asks for a crossover half of the time, which is more than it is worth.
std::size_t write_next(std::string_view parent_text, std::string_view donor_text, std::uint8_t* out,
                       std::size_t room, unsigned seed) {
  const Policy& policy = chosen_policy ? *chosen_policy : chosen_policy.emplace();
  const StepScope step(Step::Generating);
  Random random(seed);
  const Case* given = seed_source ? seed_source() : nullptr;
  const Case* parent = given != nullptr || random.chance(0.5) ? nullptr : case_in(parent_text);
  const std::optional<Case> donor =
      parent != nullptr && random.chance(0.2) ? parsed(donor_text) : std::nullopt;
  latest = given != nullptr    ? *given
           : parent == nullptr ? generate_case(random, policy)
           : donor             ? cross_cases(random, policy, *parent, *donor)
                               : mutate_case(random, policy, *parent);
  latest_text = print_case(*latest);
  if (latest_text.size() > room) return 0;
  std::ranges::copy(latest_text, out);
  return latest_text.size();
}

}  // namespace

void set_mutator(Policy policy, std::function<const Case*()> next_seed) {
  chosen_policy = std::move(policy);
  seed_source = std::move(next_seed);
}

const Case* case_in(std::string_view text) {
  if (text != latest_text) {
    latest_text = text;
    latest = parsed(text);
  }
  return latest ? &*latest : nullptr;
}

void report_feedback(std::span<const std::uint64_t> hashes) {
  for (const std::uint64_t hash : hashes) counters[hash % counters.size()] = 1;
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t room,
                                               unsigned seed) {
  return write_next(as_text(data, size), "", data, room, seed);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second, std::size_t second_size,
                                                 std::uint8_t* out, std::size_t room, unsigned seed) {
  return write_next(as_text(first, first_size), as_text(second, second_size), out, room, seed);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace stridefuzz::fuzzers
