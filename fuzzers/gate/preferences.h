#pragma once

#include <map>
#include <string>
#include <vector>

#include "corpus/format/case.h"

namespace stridefuzz::fuzzers {

/// The operators that a pass looks for, as far as its code and the cases so far tell.
class Preferences {
 public:
  explicit Preferences(std::vector<std::string> named) : named_(std::move(named)) {}

  void learn(const Case& program, bool pass_fired);
  std::vector<std::string> operators() const;

 private:
  struct Rate {
    double cases = 0;
    double fired = 0;
  };

  std::vector<std::string> named_;
  Rate overall_;
  std::map<std::string, Rate> by_operator_;
};

}  // namespace stridefuzz::fuzzers
