def backend_with(run_pass):
    import torch._inductor.config

    torch._inductor.config.post_grad_custom_post_pass = lambda graph: run_pass(graph)
    return "inductor"
