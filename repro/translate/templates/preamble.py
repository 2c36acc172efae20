import os
import sys

if __name__ == "__main__":  # It exits with 1 while the bug is there, and with 2 if it cannot run.
    sys.excepthook = lambda *error: sys.__excepthook__(*error) or sys.exit(2)
    os.environ.update(TORCHINDUCTOR_FX_GRAPH_CACHE="0", TORCHINDUCTOR_AUTOGRAD_CACHE="0")
    os.environ.update(TORCHDYNAMO_SUPPRESS_ERRORS="", TORCHDYNAMO_DISABLE="", TORCH_COMPILE_DISABLE="")
