#include "oracle/targets/sandbox.h"

#include "oracle/targets/wire.h"
#include "support/errors.h"
#include "support/text.h"

namespace stridefuzz::oracle {
namespace {

constexpr std::string_view kOnTarget = "on target";
constexpr double kSecondsToStart = 300;

int serve(const std::unique_ptr<Target>& target, Channel& channel) {
  channel.send(dump(target->about()));
  while (const std::optional<std::string> request = channel.receive()) {
    const std::vector<Case> batch = decode_cases(*request);
    target->prepare(batch);
    for (const Case& program : batch)
      channel.send(encode(check_case(*target, program, [&] { channel.send(kOnTarget); })));
  }
  return 0;
}

}  // namespace

void rethrow_from(Child& child) {
  const int status = child.finish(child.channel().closed() ? 10 : 0);
  if (status == 2) throw InputError("{}", child.output());
  if (status == 3) throw EnvironmentError("{}", child.output());
}

Mismatch post_mortem(Child& child, double timeout) {
  const bool died = child.channel().closed();
  child.finish(died ? 10 : 0);
  if (child.has_outgrown_its_limit())
    return {Kind::Crash, "memory", "the target's process takes more memory than --memory allows",
            "out of memory", child.output()};
  if (!died)
    return {Kind::Timeout, "timeout", fmt::format("the target gives no answer in {} seconds", timeout),
            "no answer", child.output()};
  Mismatch crash{Kind::Crash, "crash", "the target's process " + child.ending(), child.ending(),
                 child.output()};
  // A sanitizer's summary tells crashes apart better than the exit status does.
  if (const std::size_t summary = crash.log.find("SUMMARY: "); summary != std::string::npos) {
    crash.message += ": " + std::string(first_line(crash.log.substr(summary)));
    crash.gist = gist_of(crash.log.substr(summary));
  }
  return crash;
}

Sandbox::Sandbox(TargetOptions options, TargetFactory make)
    : options_(std::move(options)), make_(std::move(make)) {
  start();
}

void Sandbox::start() {
  child_ = std::make_unique<Child>([&](Channel& channel) { return serve(make_(options_), channel); });
  if (const std::optional<std::string> greeting = child_->channel().receive(kSecondsToStart)) {
    about_ = Json::parse(*greeting);
    return child_->limit_growth(options_.megabytes);
  }
  rethrow_from(*child_);
  throw EnvironmentError("the process for {} {} as it started: {}", options_.name, child_->ending(),
                         child_->output());
}

std::optional<Verdict> Sandbox::attempt(std::span<const Case> batch, std::vector<Verdict>& verdicts) {
  if (!child_) start();
  child_->discard_output();
  child_->channel().send(encode(batch));
  // A torch target times its own worker, and may have to restart it and try again.
  const double timeout =
      options_.is_torch() ? 3 * options_.seconds_per_case() + kSecondsToStart : options_.seconds_per_case();
  bool on_target = false;
  for (std::size_t left = batch.size(); left > 0;) {
    const std::optional<std::string> line = child_->receive(timeout);
    if (!line) {
      const std::unique_ptr<Child> dead = std::move(child_);
      const Mismatch mismatch = post_mortem(*dead, timeout);
      rethrow_from(*dead);
      if (on_target) return Verdict{.status = Status::Failed, .mismatches = {mismatch}};
      return Verdict{.status = Status::Invalid,
                     .reason = "eager itself does not survive it: " + mismatch.gist};
    }
    on_target = line == kOnTarget;
    if (on_target) continue;
    verdicts.push_back(decode_verdict(*line));
    --left;
  }
  return std::nullopt;
}

std::vector<Verdict> Sandbox::check(std::span<const Case> batch) {
  std::vector<Verdict> verdicts;
  while (verdicts.size() < batch.size()) {
    const std::optional<Verdict> death = attempt(batch.subspan(verdicts.size()), verdicts);
    if (!death) break;
    if (const std::optional<Verdict> again = attempt(batch.subspan(verdicts.size(), 1), verdicts)) {
      verdicts.push_back(*again);
    } else if (death->failed()) {
      verdicts.back().notes.emplace_back("a crash or a hang did not happen again");
    }
  }
  return verdicts;
}

}  // namespace stridefuzz::oracle
