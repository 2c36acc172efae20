#pragma once

#include <sys/types.h>

#include <span>
#include <vector>

// What other processes use, as /proc tells it.
namespace stridefuzz {

std::vector<pid_t> children_of(pid_t pid);

/// Resident memory that no file backs. 0 for a process that has gone.
double private_megabytes(pid_t pid);
/// The largest `private_megabytes` of the process and its children.
double private_megabytes_with_children(pid_t pid);

struct Usage {
  double cpu_seconds = 0;  // With the children that have been waited for, such as compilers.
  bool is_asleep = true;   // No thread runs, or waits for a core or a disk.
};

/// The CPU time of all processes below this one that have not been waited for.
double cpu_seconds_below(pid_t pid);

/// Of all processes in these groups. It reads every process of the machine, so ask seldom.
Usage usage_of_groups(std::span<const pid_t> groups);

}  // namespace stridefuzz
