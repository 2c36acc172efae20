#pragma once

#include <string>

#include "corpus/format/case.h"
#include "engine/codegen/kernel.h"

namespace stridefuzz::engine {

struct KernelSource {
  std::string name;  // Made from the code, so equal kernels have one name in every program.
  std::string text;  // CUDA C++ that needs only the prelude.
};

/// The few definitions that go before the kernels of a translation unit.
std::string_view cuda_prelude();

KernelSource print_cuda(const Kernel& kernel);
/// `print_cuda`, cached in the launch, since printing takes longer than launching.
const KernelSource& source_of(const Launch& launch);

/// The prelude, and each of the kernels once.
std::string translation_unit(const std::vector<KernelSource>& kernels);

/// Comments that show how a kernel is launched and which statements of `fn` it computes.
std::string print_launch_comment(const Launch& launch, const Block& fn);

}  // namespace stridefuzz::engine
