#pragma once

#include "corpus/format/constructs.h"

// What can be said of helpers and state from the text of a case alone.
namespace stridefuzz::oracle {

/// What a helper may do, with those that it runs. Where a view may be a copy, it is taken for a view.
struct HelperEffects {
  std::vector<bool> writes;      // For each parameter, whether it writes its elements.
  bool relayouts = false;        // It changes the layout of a parameter, or of a view of one.
  bool depends_on_data = false;  // A size or a number in it comes from data.
  bool breaks_the_graph = false;
};

HelperEffects effects_of(Helpers helpers, std::size_t index);

/// Throws Error if the statement does not fit the helpers that it runs, which are among `helpers`.
void check_use_of_helpers(const Statement& statement, Helpers helpers);

/// Throws Error if a statement of version 2 is wrong, or is in the wrong block. It must fit its schema.
void check_construct(const Case& program, const Block& block, const Statement& statement);

/// Throws InputError if a call gives a `@parameter` what nn.Parameter cannot be.
void check_parameters(const Case& program, std::string_view file);

}  // namespace stridefuzz::oracle
