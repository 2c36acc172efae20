#pragma once

#include <unordered_set>

#include "fuzzers/generate/ingredients.h"

// What a hunt checks. Besides random programs, it goes through two lists: the pairs of ingredients, and the
// harvested calls. Each item has a hash, so that a later hunt can begin with those that no earlier one has
// checked.
namespace stridefuzz::fuzzers {

struct PlannedCase {
  Case program;
  std::vector<std::uint64_t> covers;
  bool needs_code = false;  // No stand-in for generated code would show anything.
  std::vector<Case> parts;  // The independent programs that share its compilation, if it is packed.
};

using Covered = std::unordered_set<std::uint64_t>;

class Plan {
 public:
  /// The policy must outlive it.
  Plan(const Policy& policy, const Covered& covered);

  /// Empty where a random program is due.
  std::optional<PlannedCase> next(Random& random);
  /// A call that eager rejects. Empty if none has been harvested.
  std::optional<PlannedCase> next_rejected(Random& random);

  /// The harvested call at that place, as it is and then in each of its dtypes at a size that vectorizes.
  std::vector<Case> all_forms_of(Random& random, std::size_t place) const;
  std::uint64_t hash_of_call(std::size_t place) const;

  /// For each kind of item, how many are covered, and how many there are.
  std::map<std::string, std::pair<std::uint64_t, std::uint64_t>> progress(const Covered& covered) const;

 private:
  struct Item {
    std::uint64_t hash;
    double weight;
    std::size_t first;  // The place of an ingredient, or of a call.
    std::size_t second = 0;
    std::string_view group;  // An operator's name. Each gets one turn before any gets its second.
  };

  /// Deals its items in a random order, the heavier ones sooner, and begins anew once all are dealt.
  class Deck {
   public:
    std::vector<Item> items;
    const Item& deal(Random& random, const Covered& covered);

   private:
    std::vector<std::size_t> left_;
    bool is_first_round_ = true;
  };

  PlannedCase next_calls(Random& random, bool dynamic);
  Case finished(Random& random, std::vector<Case> parts) const;

  const Policy& policy_;
  Covered covered_;
  std::vector<Ingredient> ingredients_;
  Deck pairs_;
  Deck calls_;
  Deck rejected_;
};

}  // namespace stridefuzz::fuzzers
