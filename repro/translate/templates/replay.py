import os
import subprocess
import tempfile


def replay(case, stridefuzz, flags, folder):
    """This target is part of stridefuzz, which is looked for where it was, and then on the PATH."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".case") as file:
        print(*case, sep="\n", file=file, flush=True)
        command = [stridefuzz if os.path.exists(stridefuzz) else "stridefuzz", "replay", file.name, *flags]
        status = subprocess.run(command, cwd=folder if os.path.isdir(folder) else None).returncode
    if status == 1:
        print("The target DIFFERS from eager.")
    return status if status in (0, 1) else 2
