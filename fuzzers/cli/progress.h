#pragma once

#include <set>
#include <string>

#include <cstdio>
#include "repro/summary.h"

namespace stridefuzz::cli {

/// Plain unless `file` is a terminal, and NO_COLOR is not set.
std::string in_red(std::FILE* file, std::string_view text);

/// One line that redraws itself on a terminal, and a line every ten seconds in a log.
class Progress {
 public:
  Progress();
  void operator()(const repro::Summary& summary, double seconds);
  std::string_view clear() const { return is_terminal_ ? "\r\x1b[K" : ""; }

 private:
  bool is_terminal_;
  double next_line_ = 0;
  std::set<std::string> announced_;
};

}  // namespace stridefuzz::cli
