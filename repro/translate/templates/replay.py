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
