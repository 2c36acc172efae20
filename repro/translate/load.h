#pragma once

#include <optional>

#include "repro/translate/import.h"
#include "support/files.h"
#include "support/text.h"

// From the paths that a user names to cases.
namespace stridefuzz::repro {

/// Files as they are, and for a folder the cases and Python programs below it, sorted.
std::vector<Path> programs_in(const std::vector<Path>& paths);

inline bool is_python(const Path& path) { return has_extension(path.native(), ".py"); }
oracle::PythonProgram read_python(const Path& path);

/// Parses the file and checks its operators.
Case read_case(const Path& path);

/// A case file as it is, and a Python program imported, with the caveats on stderr.
Case load_case(const Path& path, Importer& importer);

/// Whether --known names the bugs that are built in, and not a folder.
inline bool is_builtin(const Path& known) { return known == "builtin" && !exists(known); }

/// Throws InputError if --known names neither those bugs nor a path that exists.
void check_known(const Path& known);

/// The file below `known` that has this very program, or "".
std::string known_copy_of(const oracle::PythonProgram& program, const std::vector<Path>& known);

/// The cases of --known. Of a finding's folder that is only the reduced one.
std::vector<std::pair<Path, Case>> known_cases(const Path& folder, const oracle::TargetOptions& target);

}  // namespace stridefuzz::repro
