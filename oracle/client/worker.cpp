#include "oracle/client/worker.h"

#include <unistd.h>

#include "support/activity.h"
#include "support/console.h"
#include "support/errors.h"
#include "support/text.h"
#include "support/warnings.h"

namespace stridefuzz::oracle {
namespace {

std::string text_at(const Json& message, const char* key) { return message.at(key); }

void warn_of_lacking_interfaces(const Json& message) {
  for (const Json& line : message.at("lacks")) warn_once(line.get<std::string>());
}

}  // namespace

Json with_program(Json request, const PythonProgram& program) {
  request.update({{"source", program.source}, {"file", program.file}, {"variation", program.variation.code}});
  return request;
}

PythonWorker::Connection::Connection(const WorkerSettings& settings)
    : server(ForkServer::of(settings.python, settings.device)),
      channel(server->fork_worker(settings.warm_backend)) {
  const StepScope step(Step::Starting);
  const console::Announcement announcement("starting Python");
  adopt_helper(receive().at("pid"));
}

PythonWorker::Connection::~Connection() { close(channel.descriptor()); }

Json PythonWorker::Connection::receive() {
  constexpr double kSecondsForTheNews = 10;
  std::optional<std::string> line = channel.receive();
  while (line) {
    if (Json message = Json::parse(*line, nullptr, /*allow_exceptions=*/false); message.is_object())
      return message;
    // It may be what a worker left as it died, and then the news of that follows.
    const std::string broken = *std::exchange(line, channel.receive(kSecondsForTheNews));
    if (!line && !channel.closed()) throw InternalError(fmt::format("a reply is no JSON: {:.300}", broken));
  }
  die_with_helper("was lost with its fork server");
}

PythonWorker::PythonWorker(const WorkerSettings& settings) : connection_(settings) {
  const StepScope step(Step::Starting);
  send({{"backend", settings.backend},
        {"adapter", settings.adapter},
        {"device", settings.device},
        {"compiled_autograd", settings.compiled_autograd},
        {"libraries", settings.libraries},
        {"pass", settings.pass},
        {"stage", settings.stage},
        {"hunting", settings.hunting},
        {"mode", settings.mode},
        {"options", settings.options}});
  const console::Announcement announcement("starting Python");
  about_ = reply();
  if (about_.contains("bad_usage")) throw InputError("{}", text_at(about_, "bad_usage"));
  if (about_.contains("cannot_start")) {
    throw EnvironmentError("{} cannot run {}: {}", python_or_default(settings.python),
                           !settings.adapter.empty()  ? settings.adapter
                           : settings.backend.empty() ? "PyTorch"
                                                      : "the backend " + settings.backend,
                           first_line(text_at(about_, "cannot_start")));
  }
  warn_of_lacking_interfaces(about_);
}

void PythonWorker::ask(std::string_view action, const PythonProgram& program) {
  send({{"do", action}, {"source", program.source}, {"file", program.file}});
}

Json PythonWorker::ask_about(const PythonProgram& program, Json request) {
  send(with_program(std::move(request), program));
  return reply();
}

Json PythonWorker::reply() {
  Json message = connection_.receive();
  for (; message.contains("notice"); message = connection_.receive())
    warn_of_lacking_interfaces(message.at("notice"));
  if (message.contains("ended")) die_with_helper(ending_of(message.at("ended")));
  if (message.contains("bad_program")) throw InputError("{}", text_at(message, "bad_program"));
  if (message.contains("internal_error")) throw InternalError(text_at(message, "internal_error"));
  if (message.contains("missing_interface"))
    throw EnvironmentError("{}", text_at(message, "missing_interface"));
  return message;
}

int PythonWorker::run_script(const WorkerSettings& settings, const std::string& name) {
  Connection connection(settings);
  const StepScope step(Step::Target);
  connection.channel.send(dump({{"script", name}}));
  return connection.receive().at("ended");
}

}  // namespace stridefuzz::oracle
