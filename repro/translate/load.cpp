#include "repro/translate/load.h"

#include <algorithm>
#include <fstream>

#include "corpus/format/limits.h"
#include "corpus/format/parse.h"
#include "oracle/eager/schema.h"
#include "support/errors.h"

namespace stridefuzz::repro {
namespace {

namespace fs = std::filesystem;

/// libFuzzer names the files of its corpus by a hash alone.
bool looks_like_a_program(const Path& path) {
  if (path.has_extension()) return has_extension(path.native(), ".case") || is_python(path);
  std::string line;
  std::getline(std::ifstream(path), line);
  return line.starts_with("stridefuzz case");
}

}  // namespace

std::vector<Path> files_in(const std::vector<Path>& paths) {
  std::vector<Path> programs;
  for (const Path& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      programs.push_back(path);
      continue;
    }
    const auto first = std::ssize(programs);
    for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
         entry.increment(error)) {
      std::error_code ignored;
      if (entry->is_regular_file(ignored) && looks_like_a_program(entry->path()))
        programs.push_back(entry->path());
    }
    if (error) throw InputError("cannot read the folder {}: {}", path.string(), error.message());
    std::sort(programs.begin() + first, programs.end());
  }
  return programs;
}

std::vector<Path> programs_in(const std::vector<Path>& paths,
                              const std::function<void(const std::string&)>& on_withheld) {
  const auto is_data = [](const Path& file) {
    return !is_python(file) || fs::exists(file.parent_path() / "finding.json");
  };
  const auto is_named = [&](const Path& file) {
    std::error_code ignored;
    return std::ranges::any_of(paths, [&](const Path& path) { return fs::equivalent(path, file, ignored); });
  };
  std::vector<Path> programs;
  for (const Path& path : paths) {
    const std::vector<Path> files = files_in({path});
    const bool has_data = std::ranges::any_of(files, is_data);
    for (const Path& file : files) {
      if (!has_data || !is_python(file) || file == path) {
        programs.push_back(file);
      } else if (file.filename() != "repro.py" && !is_named(file)) {
        const std::string message =
            fmt::format("{} is Python among cases or findings, so it runs only if the command line names it",
                        file.string());
        if (!on_withheld) throw InputError("{}", message);
        on_withheld(message);
      }
    }
  }
  return programs;
}

oracle::PythonProgram read_python(const Path& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string source = read_file(path, limits::kFileBytes);
  if (source.find('\0') != std::string::npos)
    throw InputError("{}: the file is UTF-16 or not text; save it as UTF-8", path.string());
  return {source.starts_with(kByteOrderMark) ? source.substr(kByteOrderMark.size()) : source, path.string()};
}

Case read_case(const Path& path) {
  Case program = parse_case(read_file(path, limits::kFileBytes), path.string());
  oracle::check_operators(program, path.string());
  return program;
}

Case load_case(const Path& path, oracle::Importer& importer) {
  if (!is_python(path)) return read_case(path);
  try {
    oracle::Import imported = importer.import(read_python(path));
    for (const std::string& caveat : imported.caveats)
      fmt::print(stderr, "{}: note: {}\n", path.string(), caveat);
    return std::move(imported.program);
  } catch (const Refusal& refusal) {
    throw InputError("{}", refusal.what());
  }
}

void check_known(const Path& known) {
  if (!is_builtin(known) && !fs::exists(known))
    throw InputError("--known: there is no folder {}", known.string());
}

std::string known_copy_of(const oracle::PythonProgram& program, const std::vector<Path>& known) {
  if (!program.variation.code.empty()) return "";
  for (const Path& path : files_in(known)) {
    if (is_python(path) && read_python(path).source == program.source) return path;
  }
  return "";
}

std::vector<std::pair<Path, Case>> known_cases(const Path& folder, const oracle::TargetOptions& target) {
  check_known(folder);
  if (is_builtin(folder)) return {};
  oracle::Importer importer(target);
  std::vector<std::pair<Path, Case>> cases;
  for (const Path& path : files_in({folder})) {
    if (is_python(path) && path != folder) continue;
    if (path.filename() != "reduced.case" && fs::exists(path.parent_path() / "finding.json")) continue;
    try {
      cases.emplace_back(path, load_case(path, importer));
    } catch (const InputError& error) {
      if (!is_python(path)) throw;
      fmt::print(stderr, "--known: left out, since {}\n", error.what());
    }
  }
  return cases;
}

}  // namespace stridefuzz::repro
