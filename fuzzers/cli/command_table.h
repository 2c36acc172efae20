#pragma once

#include <span>

#include "fuzzers/cli/flag_groups.h"

namespace stridefuzz::cli {

struct Command {
  const char* name;
  const char* purpose;
  const char* example;
  void (*describe)(CLI::App&, Flags&);
  int (*run)(const Flags&);
};

std::span<const Command> all_commands();

}  // namespace stridefuzz::cli
