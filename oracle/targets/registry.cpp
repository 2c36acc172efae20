#include "oracle/targets/registry.h"

#include <algorithm>

#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {

// Each is in the file of its name.
Description describe_adapter(const TargetOptions& options);
Description describe_engine(const TargetOptions& options);
Description describe_functionalize(const TargetOptions& options);
Description describe_schema(const TargetOptions& options);
Description describe_torch(const TargetOptions& options);

namespace {

std::vector<TargetRow>& rows() {
  static std::vector<TargetRow> table{
      {{"engine", "engine:host", "engine:cuda"}, "", describe_engine},
      {{"functionalize"}, "", describe_functionalize},
      {{"schema"}, "", describe_schema},
      {{"torch:aot_eager", "torch:inductor", "triton"}, "torch:", describe_torch},
      {{"export", "aoti", "onnx", "executorch"}, "python:", describe_adapter},
  };
  return table;
}

const TargetRow& row_of(const std::string& name) {
  std::vector<std::string> names;
  for (const TargetRow& row : rows()) {
    const bool has_prefix = !row.prefix.empty() && name.starts_with(row.prefix) && name != row.prefix;
    if (has_prefix || std::ranges::count(row.names, name) > 0) return row;
    names.insert(names.end(), row.names.begin(), row.names.end());
  }
  throw InputError("there is no target '{}'; the nearest is '{}'", name, nearest(name, names));
}

}  // namespace

Description describe(const TargetOptions& options) {
  Description target = row_of(options.name).describe(options);
  if (options.is_gate() && !target.takes_a_gate)
    throw InputError("{} takes neither --pass nor --baseline-python", options.name);
  if (options.device != "cpu" && !target.runs_in_python && !target.takes_a_device)
    throw InputError(
        "--device is for torch targets; the engine's GPU target is engine:cuda, which takes --device cuda");
  if ((!options.mode.empty() || !options.compile_options.empty() || options.has_tolerance()) &&
      !target.runs_in_python)
    throw InputError("--mode, --option, --fullgraph, --rtol and --atol are for torch targets");
  if (!options.stage.empty() && !options.has_fx_pass()) throw InputError("--stage is for an FX pass");
  if (target.label.empty()) target.label = options.name;
  if (options.timeout > 0) target.seconds_per_case = options.timeout;
  if (options.strict) target.profile.may_depend_on_layout = true;
  return target;
}

std::string device_in_python(const TargetOptions& options) {
  return describe(options).runs_in_python ? options.device : "cpu";
}

void add_target(TargetRow row) { rows().insert(rows().begin(), std::move(row)); }

std::vector<std::string> targets_for_a_night() {
  return {"engine", "engine:host", "functionalize", "torch:aot_eager", "torch:inductor"};
}

std::string target_for_export(const Case& program) {
  // A note is only text, so it may never name code to load.
  for (const std::string name :
       {"torch:eager", "torch:aot_eager", "triton", "export", "aoti", "onnx", "executorch"}) {
    if (!program.notes.lines.empty() && program.notes.lines[0].starts_with(name + ": ")) return name;
  }
  return "torch:inductor";
}

}  // namespace stridefuzz::oracle
