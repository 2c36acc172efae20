#include "oracle/client/readings.h"

#include <algorithm>
#include <map>

#include "oracle/checks/checks.h"
#include "oracle/checks/evidence.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

/// Each file is read once for a run.
using FileContents = std::map<std::string, Bytes>;

Bytes bytes_from(const Json& json, FileContents& files) {
  if (!json.contains("file")) return from_hex(json.at("hex").get_ref<const std::string&>());
  const auto [entry, is_new] = files.try_emplace(json.at("file"));
  if (is_new) entry->second = read_file(entry->first, SIZE_MAX);
  return entry->second;
}

Elements elements_from(const Json& json, FileContents& files) {
  const std::optional<DType> dtype = dtype_named(json.at("dtype").get<std::string>());
  if (!dtype) throw Refusal("tensors of dtype {} cannot be compared", json.at("dtype").get<std::string>());
  Elements elements{*dtype, bytes_from(json, files)};
  // The rest is from a float64 run.
  if (const auto error = json.find("error"); error != json.end()) {
    TensorTolerance& measured =
        elements.tensor_tolerance.emplace(TensorTolerance{.relative = error->at("relative"),
                                                          .absolute = error->at("absolute"),
                                                          .most = error->at("largest"),
                                                          .largest_value = error->at("largest_value"),
                                                          .is_all_noise = error->at("is_all_noise")});
    elements.distance = error->at("distance");
    const Elements precise{DType::Float64, bytes_from(error->at("precise"), files)};
    for (std::size_t i = 0; i < precise.size(); ++i) measured.precise.push_back(precise[i].real());
  }
  if (json.contains("excuses")) {
    // As in stridefuzz/_shadow/distance.py.
    constexpr std::array kCodes{Reason::None, Reason::Rounding, Reason::Overflow, Reason::Layout,
                                Reason::Undefined};
    const Bytes codes = bytes_from(json.at("excuses"), files);
    for (const char code : codes.view()) elements.excuses.push_back(kCodes.at(code));
  }
  if (json.contains("has_fixed_signs")) elements.has_fixed_sign = {true};
  return elements;
}

std::vector<TensorObservation> tensors_from(const Json& list, FileContents& files) {
  std::vector<TensorObservation> tensors;
  for (const Json& json : list) {
    TensorObservation& tensor = tensors.emplace_back();
    if (json.is_null()) continue;
    tensor = {.present = true,
              .sizes = json.at("sizes"),
              .strides = json.at("strides"),
              .offset = json.at("offset"),
              .storage_bytes = json.at("storage_bytes"),
              .values = elements_from(json.at("values"), files),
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

std::vector<Gradient> gradients_from(const Json& list, FileContents& files) {
  std::vector<Gradient> gradients;
  for (const Json& json : list)
    gradients.push_back(
        {json[0], json[1].is_null() ? std::nullopt : std::optional(elements_from(json[1], files))});
  return gradients;
}

}  // namespace

Run run_from(const Json& calls) {
  Run run;
  FileContents files;
  for (const Json& json : calls) {
    const auto list = [&](const char* key) { return json.value(key, Json::array()); };
    Observation& call =
        run.emplace_back(Observation{.error = json.value("error", ""),
                                     .tensors = tensors_from(list("tensors"), files),
                                     .stopped = json.value("stopped", ""),
                                     .finished_after = json.contains("gradients_by_after"),
                                     .extras = tensors_from(list("extras"), files),
                                     .gradients_by_after = gradients_from(list("gradients_by_after"), files),
                                     .roots = json.value("plan", Json::object()).value("roots", Ints()),
                                     .gradients = gradients_from(list("gradients"), files),
                                     .at_end = tensors_from(list("at_end"), files)});
    call.has_reaches = json.value("has_reaches", true);
    call.details = {json.value("ran_compiled_code", false),
                    json.value("innermost_message", ""),
                    json.value("raised_in_backend", false),
                    json.value("after_wrote", false),
                    json.value("after_freed", false),
                    json.value("where", ""),
                    json.contains("skipped"),
                    json.value("unsupported", ""),
                    json.value("kernel_fault", "")};
    call.names = list("names");
    for (const Json& omission : list("omissions"))
      call.omissions.push_back({omission.at(0), reason_named(omission.at(1).get<std::string>()).value()});
    call.yielded = tensors_from(list("yielded"), files);
    if (const auto state = json.find("state"); state != json.end()) {
      for (const auto& [path, value] : state->items())
        call.state[path] = value.is_number() ? PlainValue(value.get<double>()) : value.get<std::string>();
    }
    for (const Json& input : list("inputs")) {
      call.inputs.push_back({input.at("version_on_entry"), input.at("storage_on_entry"),
                             input.at("data_changed"), elements_from(input.at("storage"), files)});
    }
    if (json.contains("undisturbed"))
      call.gradients = gradients_from(json.at("undisturbed").value("gradients", Json::array()), files);
  }
  return run;
}

std::string eager_error_in(const Json& calls) {
  for (const Json& call : calls) {
    if (call.contains("error"))
      return fmt::format("eager rejects it at {}: {}", call.value("where", ""),
                         first_line(call.value("error", "")));
    const std::string stopped = call.value("stopped", "");
    const bool by_after = call.contains("undisturbed") && !call.at("undisturbed").contains("stopped");
    if (!stopped.empty() &&
        !(by_after && (stopped_by_write(stopped) || stopped_by_earlier_backward(stopped)))) {
      return fmt::format("eager rejects what comes after the call: {}", first_line(stopped));
    }
  }
  return "";
}

Run eager_run_from(const Json& calls, const Reference& reference) {
  Run eager = run_from(calls);
  for (std::size_t i = 0; i < eager.size(); ++i) {
    // The reference knows whether the gradients without `after` are still the right ones.
    const bool still_right = i < reference.run.size() && !reference.run[i].gradients.empty();
    if (!eager[i].stopped.empty() && !still_right) eager[i].gradients.clear();
  }
  qualify(eager, reference.run);
  return eager;
}

std::string difference_from_the_cpu(const Json& calls, const Reference& reference) {
  const Contract values{.promised = {"sizes", "values", "input-storages", "gradients"}};
  const Verdict verdict = compare(reference.run, run_from(calls), values, nullptr);
  return verdict.failed() ? verdict.worst().message : "";
}

Verdict over_all_tunings(const Json& answer, const std::function<Verdict(const Json& calls)>& verdict_on) {
  Verdict verdict = verdict_on(answer.at("target"));
  for (const Json& calls : answer.at("other_tunings")) {
    if (!verdict.shows_no_difference()) break;
    Verdict other = verdict_on(calls);
    for (Mismatch& mismatch : other.mismatches) {
      if (mismatch.check != "kernels") mismatch.message += ", with another of the autotuner's configurations";
    }
    if (!other.agreed()) verdict = std::move(other);
  }
  return verdict;
}

Verdict with_details(Verdict verdict, const Json& answer) {
  if (const std::string misuse = answer.value("bad_usage", ""); !misuse.empty())
    throw InputError("{}", misuse);
  if (const std::string device_error = answer.at("device_error");
      !device_error.empty() && !verdict.failed()) {
    const std::string message = fmt::format("the device fails afterwards: {}", first_line(device_error));
    verdict = {.status = Status::Failed,
               .mismatches = {{Kind::Crash, "crash", message, fingerprint_of(device_error), device_error}}};
  }
  verdict.feedback = answer.value("coverage", std::vector<std::uint64_t>());
  if (answer.at("changed_graphs") > 0) verdict.notes.emplace_back(kPassFired);
  if (answer.value("is_rare", false)) verdict.notes.emplace_back(kReachedRareLine);
  for (const Mismatch& mismatch : verdict.mismatches) {
    if (contains(mismatch.log, "No space left on device"))
      throw EnvironmentError("the disk is full: {}", mismatch.message);
  }
  verdict.generated = answer.at("generated");
  for (Mismatch& mismatch : verdict.mismatches) mismatch.generated = verdict.generated;
  if (verdict.failed()) verdict.mismatches.front().graphs = answer.at("graph_log");
  if (!verdict.shows_no_difference()) return verdict;
  if (verdict.calls == 0) return {.status = Status::Refused, .reason = "Dynamo compiled none of it"};
  verdict.notes.emplace_back(answer.at("breaks") == 0 ? "compiled whole"
                                                      : "compiled in part, around graph breaks");
  return verdict;
}

void forgive_layouts(Run& eager) {
  for_each_elements(eager, {}, [](Elements& elements, const Elements*) { elements.forgives_layout = true; });
}

void qualify(Run& run, const Run& reference) {
  for_each_elements(run, reference, [](Elements& elements, const Elements* known) {
    if (known == nullptr) return;
    if (known->size() == elements.size() && known->dtype == elements.dtype) {
      elements.tolerance = known->tolerance;
      elements.distance = known->distance;
      elements.undefined = known->undefined;
      elements.excuses = known->excuses;
      elements.has_fixed_sign = known->has_fixed_sign;
      elements.forgives_layout = known->forgives_layout;
    } else if (!known->tolerance.empty()) {
      // Another release of PyTorch has laid it out differently.
      elements.tolerance.assign(elements.size() * parts_of(elements.dtype),
                                std::ranges::max(known->tolerance));
    }
  });
}

}  // namespace stridefuzz::oracle
