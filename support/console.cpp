#include "support/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "support/process.h"
#include "support/warnings.h"

namespace stridefuzz::console {
namespace {

using StepName = std::array<char, 64>;

std::shared_ptr<StepName> step_name;
int verbose_output = -1;
std::function<void()> redraw_progress;
pid_t redrawing_process = 0;

void set_step(std::string_view step) {
  if (!step_name) return;
  StepName name{};
  step.copy(name.data(), name.size() - 1);
  *step_name = name;
}

}  // namespace

void open(bool verbose) {
  step_name = make_shared_with_children<StepName>();
  open_warnings();
  if (verbose) verbose_output = share_with_children(STDERR_FILENO);
}

bool is_verbose() { return verbose_output >= 0; }

Announcement::Announcement(std::string_view step) : outer_(present_step()) { set_step(step); }

Announcement::~Announcement() { set_step(outer_); }

std::string present_step() { return step_name ? step_name->data() : ""; }

void on_tick(std::function<void()> redraw) {
  redraw_progress = std::move(redraw);
  redrawing_process = getpid();
}

void tick() {
  if (redraw_progress && getpid() == redrawing_process) redraw_progress();
}

void write_verbose(std::string_view text) {
  if (is_verbose()) dprintf(verbose_output, "%.*s", static_cast<int>(text.size()), text.data());
}

}  // namespace stridefuzz::console
