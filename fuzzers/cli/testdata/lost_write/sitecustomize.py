"""Plants a lost write to a buffer in the function that $LOSES_WRITES names, as in `torch.export:save`.

That function takes an ExportedProgram. The call sees its own writes, and the next does not. With $AT_ONCE, the
writing call does not either.
"""

import importlib
import os
from copy import deepcopy
from itertools import compress

import torch

module_name, _, name = os.environ["LOSES_WRITES"].partition(":")
module = importlib.import_module(module_name)
genuine = getattr(module, name)


def lose_writes(program):
    graph = program.graph
    buffers = {node for node in graph.nodes if node.name in program.graph_signature.inputs_to_buffers}
    first = next(node for node in graph.nodes if node.op != "placeholder")
    for buffer in buffers:
        with graph.inserting_before(first):
            copy = graph.call_function(torch.ops.aten.clone.default, (buffer,))
        copy.meta = dict(buffer.meta)
        buffer.replace_all_uses_with(copy, lambda user, copy=copy: user is not copy)
        for write in [user for user in copy.users if user.is_impure() and "AT_ONCE" in os.environ]:
            write.replace_all_uses_with(buffer)
    program.graph_module.recompile()


def planted(program, *args, **keywords):
    program = deepcopy(program)
    specs = program.graph_signature.output_specs
    kept = [spec.kind.name != "BUFFER_MUTATION" for spec in specs]
    if all(kept):
        lose_writes(program)
    else:  # It is functional already, so the write is an output.
        output = program.graph.output_node()
        output.args = (tuple(compress(output.args[0], kept)),)
        specs[:] = compress(specs, kept)
        program.graph_module.recompile()
    return genuine(program, *args, **keywords)


setattr(module, name, planted)
