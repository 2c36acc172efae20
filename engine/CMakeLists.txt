# Everything before the runtime: no LibTorch, and no data.
stridefuzz_library(compiler COVERAGE
  SOURCES
    symbolic/layout.cpp symbolic/overlap.cpp symbolic/shapes.cpp symbolic/sym_int.cpp
    ir/compare.cpp ir/graph.cpp ir/math.cpp ir/print.cpp ir/verify.cpp
    ops/arguments.cpp ops/complex.cpp ops/composites.cpp ops/copies.cpp ops/data_dependent.cpp trace/emitter.cpp
    ops/factories.cpp trace/history.cpp ops/indexed.cpp ops/indexing.cpp ops/masks.cpp ops/metadata.cpp
    ops/optimizers.cpp ops/pointwise.cpp ops/pointwise_table.cpp ops/products.cpp ops/promotion.cpp
    ops/reductions.cpp ops/registry.cpp ops/scans.cpp ops/selection.cpp trace/strides.cpp trace/tracer.cpp
    ops/attention.cpp ops/layers.cpp ops/lazy_signs.cpp ops/losses.cpp ops/norms.cpp ops/sorting.cpp ops/windows.cpp
    ops/view_layouts.cpp ops/views.cpp
    analysis/analysis.cpp analysis/classify.cpp analysis/interpreter.cpp analysis/print.cpp analysis/signature.cpp
    functionalize/functionalize.cpp
    autograd/backward.cpp autograd/min_cut.cpp autograd/partition.cpp autograd/regions.cpp
    passes/donate_buffers.cpp passes/fold_constants.cpp passes/fuse.cpp passes/merge_common_subexpressions.cpp
    passes/pipeline.cpp passes/reinplace.cpp passes/remove_dead_nodes.cpp passes/remove_dead_stores.cpp
    passes/remove_no_ops.cpp passes/reuse_buffers.cpp passes/schedule.cpp
    driver/compile.cpp
    codegen/cooperation.cpp codegen/cuda.cpp codegen/loop_nest.cpp codegen/lower.cpp codegen/lowering.cpp codegen/mapping.cpp
  USES stridefuzz_format)
stridefuzz_embed(stridefuzz_compiler engine/codegen/prelude.cuh)
string(REGEX REPLACE "^([0-9]+)\\.([0-9]+).*" "\\1*100+\\2" release "${torch_version}")
math(EXPR release "${release}")
set_source_files_properties(ops/pointwise_table.cpp PROPERTIES COMPILE_DEFINITIONS STRIDEFUZZ_EAGER_RELEASE=${release})

if(Z3_INCLUDE_DIR AND Z3_LIBRARY)
  stridefuzz_library(prover COLD
    SOURCES prove/accesses.cpp prove/kernel_faults.cpp prove/prover.cpp prove/semantics.cpp prove/single_elements.cpp
      prove/solver.cpp prove/values.cpp prove/whole_arrays.cpp
    USES stridefuzz_compiler ${Z3_LIBRARY})
  target_include_directories(stridefuzz_prover SYSTEM PRIVATE ${Z3_INCLUDE_DIR})
else()
  stridefuzz_library(prover COLD SOURCES prove/without_z3.cpp USES stridefuzz_compiler)
endif()

stridefuzz_library(backends
  SOURCES runtime/fibers.cpp runtime/host_backend.cpp runtime/host_module.cpp runtime/interpreter.cpp runtime/shadow.cpp
  USES stridefuzz_compiler)
stridefuzz_embed(stridefuzz_backends engine/runtime/host_shim.cuh)
target_compile_definitions(stridefuzz_backends PRIVATE STRIDEFUZZ_BUILD_CXX="${CMAKE_CXX_COMPILER}")
if(CUDA_INCLUDE_DIR)
  target_sources(stridefuzz_backends PRIVATE runtime/cuda_backend.cpp runtime/nvrtc.cpp)
  target_include_directories(stridefuzz_backends SYSTEM PRIVATE ${CUDA_INCLUDE_DIR} ${NVRTC_INCLUDE_DIR})
  target_compile_definitions(stridefuzz_backends PRIVATE STRIDEFUZZ_NVRTC_LIBRARY="${NVRTC_LIBRARY}")
else()
  target_sources(stridefuzz_backends PRIVATE runtime/without_cuda.cpp)
endif()

# Without counters, since it hashes addresses, which differ from run to run.
stridefuzz_library(engine_tensors TORCH
  SOURCES runtime/executor.cpp runtime/tensors.cpp runtime/view_info.cpp
  USES stridefuzz_backends)

stridefuzz_library(engine COVERAGE TORCH
  SOURCES runtime/epilogue.cpp runtime/function.cpp runtime/history.cpp
  USES stridefuzz_engine_tensors)

if(LIBFUZZER_LIBRARY)
  foreach(library compiler engine)
    target_compile_options(stridefuzz_${library} PRIVATE -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/cmake/coverage.txt)
  endforeach()
endif()

# The oracle says whether a kernel is right.
stridefuzz_test(engine SOURCES engine_test.cpp USES stridefuzz_targets)
