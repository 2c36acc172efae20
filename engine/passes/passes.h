#pragma once

#include "engine/ir/module.h"

// One function a pass, each in a file of its name. pipeline.cpp gives the order and the forms.
namespace stridefuzz::engine {

/// Computes what depends on constants alone, also through memory that was filled with one.
void fold_constants(Module& module);

/// Drops `x*1`, `x+0`, writes that change nothing, and the detour through a clone.
void remove_no_ops(Module& module);

/// Computes equal values once. Equal storages merge too; scheduling parts them again where it must.
void merge_common_subexpressions(Module& module);

void remove_dead_nodes(Module& module);

/// Lets a write destroy the storage value that it updates, when nothing needs that value later.
void reinplace(Module& module);

/// Gives each storage value a buffer and each write a kernel.
void schedule(Module& module);

/// Merges kernels over one shape, so that values pass through registers instead of memory.
void fuse(Module& module);

/// Drops stores that are overwritten or never loaded, as fusion leaves them.
void remove_dead_stores(Module& module);

/// Lets buffers of one size share memory when their lifetimes do not meet.
void reuse_buffers(Module& module);

/// Lets scratch memory and results take over the `donated` input storages once those have been
/// read. It is not in the pipeline: a backward keeps a schedule without it, for retain_graph.
void donate_buffers(Schedule& schedule, const std::vector<int>& donated);

}  // namespace stridefuzz::engine
