# functionalize: wrong values from set_, with complex numbers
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
            "# functionalize: wrong values from set_, with complex numbers",
            "",
            "fn(a, b):",
            "  set_.source_Tensor(b, a)",
            "",
            "call:",
            "  x0 = tensor(complex64, [4, 2], [complex(1.0, 2.0), complex(2.0, -2.0), complex(3.0, 2.0), complex(4.0, -1.0), complex(5.0, 0.0), complex(6.0, 3.0), complex(7.0, -1.0), complex(8.0, -1.0)])",
            "  x1 = conj(x0)",
            "  x2 = tensor(complex64, [4, 2])",
            "  return x1, x2",
            "",
        ],
    ]
    sys.exit(replay(cases, ".case", "/usr/bin/stridefuzz", ["--target", "functionalize"], "/nights"))

import torch

aten = torch.ops.aten


def fn(a, b):
    aten.set_.source_Tensor(b, a)


def calls():
    x0 = torch.tensor([[complex(1.0, 2.0), complex(2.0, -2.0)], [complex(3.0, 2.0), complex(4.0, -1.0)], [complex(5.0, 0.0), complex(6.0, 3.0)], [complex(7.0, -1.0), complex(8.0, -1.0)]], dtype=torch.complex64)
    x1 = aten.conj.default(x0)
    x2 = torch.tensor([[11.0, 12.0], [13.0, 14.0], [15.0, 16.0], [17.0, 18.0]], dtype=torch.complex64)
    return [(x1, x2)]
