#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <string_view>

// How the processes of one command tell the user what is going on. They share the name of the present step,
// which the first process shows, and with --verbose they all write to its stderr. Until `open`, all of it is
// silent.
namespace stridefuzz::console {

/// Before anything is forked.
void open(bool verbose);
bool is_verbose();

/// Names the present step, such as "reducing", while it lives.
class Announcement {
 public:
  explicit Announcement(std::string_view step);
  ~Announcement();
  Announcement(const Announcement&) = delete;
  Announcement& operator=(const Announcement&) = delete;

 private:
  std::string outer_;
};

/// The latest that any process has announced.
std::string present_step();

/// Has `tick` call `redraw`, in this process only.
void on_tick(std::function<void()> redraw);
/// Whoever waits calls this several times a second.
void tick();

/// Shown only with --verbose.
void write_verbose(std::string_view text);

template <typename... Args>
void explain(fmt::format_string<Args...> format, Args&&... args) {
  if (is_verbose()) write_verbose(fmt::format(format, std::forward<Args>(args)...) + "\n");
}

}  // namespace stridefuzz::console
