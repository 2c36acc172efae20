#include "oracle/targets/python_worker.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>

#include "oracle/targets/sandbox.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr double kSecondsToStart = 280;

const std::map<std::string, std::string>& worker_modules() {
  static const std::map<std::string, std::string> modules{
#include "oracle/targets/worker/files.inc"
  };
  return modules;
}

bool can_run(const std::string& program) {
  if (contains(program, "/"))
    return access(program.c_str(), X_OK) == 0 && !std::filesystem::is_directory(program);
  const char* path = std::getenv("PATH");
  return std::ranges::any_of(split(path != nullptr ? path : "", ":"), [&](std::string_view folder) {
    return can_run(fmt::format("{}/{}", folder, program));
  });
}

Elements elements_from(const Json& json) {
  const std::optional<DType> dtype = dtype_named(json.at("dtype").get<std::string>());
  if (!dtype) throw Refusal("tensors of dtype {} cannot be compared", json.at("dtype").get<std::string>());
  const auto& hex = json.at("hex").get_ref<const std::string&>();
  Elements elements{*dtype, std::string(hex.size() / 2, '\0')};
  for (std::size_t i = 0; i < elements.bytes.size(); ++i) {
    unsigned char byte = 0;
    std::from_chars(&hex[2 * i], &hex[2 * i + 2], byte, 16);
    elements.bytes[i] = static_cast<char>(byte);
  }
  return elements;
}

std::vector<TensorObservation> tensors_from(const Json& list) {
  std::vector<TensorObservation> tensors;
  for (const Json& json : list) {
    TensorObservation& tensor = tensors.emplace_back();
    if (json.is_null()) continue;
    tensor = {.present = true,
              .sizes = json.at("sizes"),
              .strides = json.at("strides"),
              .offset = json.at("offset"),
              .storage_bytes = json.at("storage_bytes"),
              .values = elements_from(json.at("values")),
              .object = json.value("object", 0),
              .storage = json.value("storage", 0),
              .counter = json.value("counter", 0),
              .version = json.at("version"),
              .requires_grad = json.at("requires_grad"),
              .is_multi_output_view = json.at("is_multi_output_view")};
    if (!json.at("is_leaf").is_null()) tensor.is_leaf = json.at("is_leaf").get<bool>();
    for (const Json& reach : json.value("reaches", Json::array()))
      tensor.reaches.push_back({reach[0], reach[1]});
  }
  return tensors;
}

std::vector<Gradient> gradients_from(const Json& list) {
  std::vector<Gradient> gradients;
  for (const Json& json : list)
    gradients.push_back({json[0], json[1].is_null() ? std::nullopt : std::optional(elements_from(json[1]))});
  return gradients;
}

}  // namespace

Run run_from(const Json& calls) {
  Run run;
  for (const Json& json : calls) {
    const auto list = [&](const char* key) { return json.value(key, Json::array()); };
    Observation& call =
        run.emplace_back(Observation{.error = json.value("error", ""),
                                     .tensors = tensors_from(list("tensors")),
                                     .stopped = json.value("stopped", ""),
                                     .finished_after = json.contains("gradients_by_after"),
                                     .extras = tensors_from(list("extras")),
                                     .gradients_by_after = gradients_from(list("gradients_by_after")),
                                     .roots = list("roots"),
                                     .gradients = gradients_from(list("gradients")),
                                     .at_end = tensors_from(list("at_end"))});
    for (const Json& input : list("inputs")) {
      call.inputs.push_back({input.at("version_on_entry"), input.at("storage_on_entry"),
                             input.at("data_changed"), elements_from(input.at("storage"))});
    }
    if (json.contains("undisturbed"))
      call.gradients = gradients_from(json.at("undisturbed").value("gradients", Json::array()));
  }
  return run;
}

std::string python_of(const TargetOptions& options) {
  return options.python.empty() ? STRIDEFUZZ_PYTHON : options.python;
}

std::vector<std::string> python_environment(const TargetOptions& options) {
  std::vector<std::string> settings{"OMP_NUM_THREADS=1", "TORCHINDUCTOR_COMPILE_THREADS=1",
                                    "PYTHONHASHSEED=0", "PYTHONFAULTHANDLER=1", "PYTHONDONTWRITEBYTECODE=1"};
  // No graph comes twice in a hunt, so these caches would only fill the disk.
  if (options.hunting)
    settings.insert(settings.end(), {"TORCHINDUCTOR_FX_GRAPH_CACHE=0", "TORCHINDUCTOR_AUTOGRAD_CACHE=0"});
  if (std::getenv("CXX") == nullptr && !can_run("g++")) settings.emplace_back("CXX=" STRIDEFUZZ_BUILD_CXX);
  return settings;
}

void PythonWorker::start() {
  // What earlier cases have leaked must leave room for the next.
  if (child_ && !is_tainted_ && child_->grown_megabytes() < options_.megabytes / 2) return;
  const std::string python = python_of(options_);
  if (!can_run(python)) throw InputError("cannot run the Python '{}': there is no such program", python);
  child_.reset();
  is_tainted_ = false;
  std::unique_ptr<Child> child =
      Child::program({python, "-c", worker_modules().at("bootstrap.py")}, python_environment(options_));
  const Json settings{{"backend", options_.backend()},
                      {"device", options_.device},
                      {"compiled_autograd", options_.compiled_autograd},
                      {"libraries", options_.libraries},
                      {"pass", options_.pass},
                      {"hunting", options_.hunting}};
  child->channel().send(dump({{"modules", worker_modules()}, {"options", settings}}));

  const std::optional<std::string> line = child->channel().receive(kSecondsToStart);
  if (!line) {
    child->finish(1);
    throw EnvironmentError("{} {} before it had loaded PyTorch:\n{}", python, child->ending(),
                           child->output());
  }
  about_ = Json::parse(*line);
  if (about_.contains("bad_usage")) throw InputError("{}", about_.value("bad_usage", ""));
  if (about_.contains("cannot_start"))
    throw EnvironmentError("{} cannot run {}: {}", python, options_.name,
                           first_line(about_.value("cannot_start", "")));
  child->limit_growth(options_.megabytes);
  child_ = std::move(child);
}

void PythonWorker::ask(std::string_view action, const PythonProgram& program) {
  start();
  // A program that changes PyTorch's settings must not change them for the next one.
  is_tainted_ = std::ranges::any_of(std::array{".config", "torch.set_", "torch.use_", "torch.library"},
                                    [&](const char* sign) { return contains(program.source, sign); });
  child_->discard_output();
  child_->channel().send(dump({{"do", action}, {"source", program.source}, {"file", program.file}}));
}

void PythonWorker::ask_about_all(const std::vector<std::string>& sources) {
  start();
  child_->discard_output();
  child_->channel().send(dump({{"do", "check_all"}, {"sources", sources}, {"file", PythonProgram().file}}));
}

std::optional<Json> PythonWorker::reply() {
  const std::optional<std::string> line = child_->receive(options_.seconds_per_case());
  if (!line) {
    death_ = post_mortem(*child_, options_.seconds_per_case());
    child_.reset();
    return std::nullopt;
  }
  Json message = Json::parse(*line);
  if (message.contains("bad_program")) throw InputError("{}", message.value("bad_program", ""));
  return message;
}

}  // namespace stridefuzz::oracle
