#include <fmt/ranges.h>

#include <algorithm>

#include "corpus/format/edit.h"
#include "oracle/reference/schema.h"
#include "oracle/targets/python_program.h"
#include "repro/export.h"
#include "support/text.h"

namespace stridefuzz::repro {
namespace {

/// Shows what the call does to the storage and the counter of each argument.
constexpr std::string_view kMain = R"(    differences = 0
    for args in calls():
        storages = [torch.empty(0, dtype=t.dtype).set_(t.untyped_storage()) for t in args]
        before = [(storage.clone(), t._version) for storage, t in zip(storages, args)]
        fn(*args)
        for i, (t, storage, (old, version)) in enumerate(zip(args, storages, before)):
            changed = set((storage != old).nonzero().flatten().tolist())
            own = set(torch.arange(t.untyped_storage().nbytes()).as_strided(t.shape, t.stride(), t.storage_offset()).flatten().tolist())
            wrong = {}
            differences += bool(wrong)
            print(f"input {{i}}{{'  DIFFERS' if wrong else ''}}\n  before: {{old.tolist()}}, version {{version}}")
            print(f"  after:  {{storage.tolist()}}, version {{t._version}}")
    raise SystemExit(1 if differences else 0)
)";

std::vector<std::size_t> written_parameters(const Statement& statement) {
  const oracle::Schema& schema = *oracle::find_schema(statement.op);
  const std::vector<const Expr*> given = schema.bind(statement);
  std::vector<std::size_t> written;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr || !schema.arguments[i].written) continue;
    for (const Var var : uses_of({.arguments = {*given[i]}})) written.push_back(index_of(var));
  }
  return written;
}

}  // namespace

std::string export_schema_repro(const Case& program, const oracle::Mismatch& mismatch,
                                const oracle::TargetOptions& target) {
  const std::vector<std::size_t> written = written_parameters(program.fn.statements.at(0));
  const std::string test =
      mismatch.check == "hidden-write"
          ? fmt::format("i not in {} and (changed or t.untyped_storage().nbytes() != old.nbytes)", written)
      : mismatch.check == "stray-write" ? "changed - own"
      : mismatch.check == "version-bump"
          ? fmt::format("i in {} and (changed or own and not old.numel()) and t._version == version", written)
          : "";
  if (test.empty()) return "";
  std::string text = fmt::format("# {}\n{}\n\nif __name__ == \"__main__\":\n", comment_text(mismatch.message),
                                 oracle::print_python(program));
  for (const std::string& library : target.libraries)
    text += fmt::format("    torch.ops.load_library({})\n", quoted_literal(library));
  return text + fmt::format(kMain, test);
}

}  // namespace stridefuzz::repro
