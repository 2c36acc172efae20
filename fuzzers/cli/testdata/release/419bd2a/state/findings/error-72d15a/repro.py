# functionalize: error from set_, with an empty tensor: expected src to have a size equal to the slice of self
import os
import sys

if __name__ == "__main__":  # It exits with 1 while the bug is there, and with 2 if it cannot run.
    sys.excepthook = lambda *error: sys.__excepthook__(*error) or sys.exit(2)
    os.environ.update(TORCHINDUCTOR_FX_GRAPH_CACHE="0", TORCHINDUCTOR_AUTOGRAD_CACHE="0")
    os.environ.update(TORCHDYNAMO_SUPPRESS_ERRORS="", TORCHDYNAMO_DISABLE="", TORCH_COMPILE_DISABLE="")

if __name__ == "__main__":
    import os
    import subprocess
    import tempfile


    def replay(cases, suffix, stridefuzz, flags, folder):
        """This needs stridefuzz, which is looked for where it was, and then on the PATH."""
        with tempfile.TemporaryDirectory() as scratch:
            files = [os.path.join(scratch, f"repro{number}{suffix}") for number in range(len(cases))]
            for name, lines in zip(files, cases):
                with open(name, "w", encoding="utf-8") as file:
                    print(*lines, sep="\n", file=file)
            command = [stridefuzz if os.path.exists(stridefuzz) else "stridefuzz", "replay", *files, *flags]
            status = subprocess.run(command, cwd=folder if os.path.isdir(folder) else None).returncode
        if status == 1:
            print("The target DIFFERS from eager.")
        return status if status in (0, 1) else 2

    cases = [
        [
            "stridefuzz case 1",
            "# functionalize: error from set_, with an empty tensor: expected src to have a size equal to the slice of self",
            "",
            "fn(a):",
            "  set_(a)",
            "",
            "call:",
            "  x0 = tensor(float32, [2])",
            "  return x0",
            "",
        ],
    ]
    sys.exit(replay(cases, ".case", "/usr/bin/stridefuzz", ["--target", "functionalize"], "/nights"))

import torch

aten = torch.ops.aten


def fn(a):
    aten.set_.default(a)


def calls():
    return [(torch.tensor([1.0, 2.0]),)]
