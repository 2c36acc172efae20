import os
import sys
import traceback

if __name__ == "__main__":  # It exits with 1 while the bug is there, and with 2 if it cannot run.
    sys.excepthook = lambda *error: traceback.print_exception(*error) or sys.exit(2)
    # A graph from a cache, or an error that is suppressed, would hide the bug.
    os.environ.update(TORCHINDUCTOR_FX_GRAPH_CACHE="0", TORCHINDUCTOR_AUTOGRAD_CACHE="0")
    for switch in ("TORCHDYNAMO_SUPPRESS_ERRORS", "TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE"):
        os.environ.pop(switch, None)
