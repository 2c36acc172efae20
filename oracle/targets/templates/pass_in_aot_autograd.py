def backend_with(run_pass):
    from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
    from torch._dynamo.backends.common import aot_autograd

    def compile_graph(module, _inputs):
        run_pass(module.graph)
        module.graph.lint()
        module.recompile()
        return make_boxed_func(module.forward)

    return aot_autograd(
        fw_compiler=compile_graph, partition_fn=min_cut_rematerialization_partition, keep_inference_input_mutations=True
    )
