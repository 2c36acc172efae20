#pragma once

#include <cstdio>
#include <set>
#include <string>

#include "repro/report/summary.h"

namespace stridefuzz::cli {

/// Plain unless `file` is a terminal, and NO_COLOR is not set.
std::string in_red(std::FILE* file, std::string_view text);

/// Shows the present step and the counts on stderr while it lives. On a terminal that is one line that
/// redraws itself. In a log it is a line for the first time of each step, and one every ten seconds.
class Progress {
 public:
  Progress();
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void set_counts(std::string counts) { counts_ = std::move(counts); }
  void show_counts(const repro::Summary& summary);
  /// Also announces each finding, once.
  void operator()(const repro::Summary& summary, double seconds);
  /// Before anything else is printed.
  void clear() const;

 private:
  void redraw();

  bool is_terminal_;
  double start_;
  double drawn_at_;
  std::string counts_;
  std::set<std::string> steps_shown_;
  std::set<std::string> announced_;
};

}  // namespace stridefuzz::cli
