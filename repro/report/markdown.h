#pragma once

#include "repro/report/finding.h"

namespace stridefuzz::repro {

/// report.md. Its headings are those of PyTorch's issue template for torch.compile. `program` is a block of
/// Markdown, and `replay` a command.
std::string markdown_of(const Evidence& evidence, const std::string& program, const std::string& replay,
                        bool is_simulated);

}  // namespace stridefuzz::repro
