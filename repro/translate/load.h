#pragma once

#include <optional>

#include "oracle/runner/importer.h"
#include "support/files.h"
#include "support/text.h"

// From the paths that a user names to cases.
namespace stridefuzz::repro {

/// Files as they are, and for a folder the cases and Python files below it, sorted.
std::vector<Path> files_in(const std::vector<Path>& paths);

/// Those of `files_in` that may run. A folder with cases or findings is data, and may be a stranger's, so its
/// Python runs only if `paths` names it too. `on_withheld` gets a message for each that does not, and by
/// default throws it as an InputError.
std::vector<Path> programs_in(const std::vector<Path>& paths,
                              const std::function<void(const std::string&)>& on_withheld = {});

inline bool is_python(const Path& path) { return has_extension(path.native(), ".py"); }
oracle::PythonProgram read_python(const Path& path);

/// Parses the file and checks its operators.
Case read_case(const Path& path);

/// A case file as it is, and a Python program imported, with the caveats on stderr.
Case load_case(const Path& path, oracle::Importer& importer);

/// Whether --known names the bugs that are built in, and not a folder.
inline bool is_builtin(const Path& known) { return known == "builtin" && !exists(known); }

/// Throws InputError if --known names neither those bugs nor a path that exists.
void check_known(const Path& known);

/// The file below `known` that has this very program, or "".
std::string known_copy_of(const oracle::PythonProgram& program, const std::vector<Path>& known);

/// The cases of --known. Of a finding's folder that is only the reduced one. A Python program is imported,
/// which runs it, only if --known names that very file.
std::vector<std::pair<Path, Case>> known_cases(const Path& folder, const oracle::TargetOptions& target);

}  // namespace stridefuzz::repro
