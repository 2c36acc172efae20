#pragma once

#include "repro/report/finding.h"

namespace stridefuzz::repro {

/// All that report.md says. Its headings are those of PyTorch's issue template for torch.compile.
struct Report {
  std::string title;
  oracle::Mismatch mismatch;
  oracle::Blame blame;
  std::string program;  // As a block of Markdown.
  std::string replay;
  const Evidence* evidence = nullptr;  // Of a case.
};

std::string markdown_of(const Report& report);

}  // namespace stridefuzz::repro
