"""`proofs.py COUNT [--kernels]` proves generated programs with dynamic shapes, and counts the compilations."""

from __future__ import annotations

import collections
import json
import statistics
import subprocess
import sys
import tempfile
from typing import Any


def main(count: str, with_kernels: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["stridefuzz", "generate", f"--count={count}", "--dynamic=on", f"--out={folder}"], check=True)
        prove = ["stridefuzz", "prove", folder, "--json", *["--no-kernels"] * (not with_kernels)]
        files = json.loads(subprocess.run(prove, stdout=subprocess.PIPE).stdout)["files"]
    groups: dict[str, dict[object, list[Any]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    for file in files:
        for claim in file["claims"]:
            subject = claim["pass"] or ("a kernel" if "kernel" in claim["graph"] else "no answer")
            compilation = claim["graph"].partition(",")[0] if claim["pass"] else claim["graph"]
            groups[subject][file["path"], compilation].append(claim)
            if claim["answer"] == "refuted":
                print(f"Refuted in {file['path']}: {claim}", file=sys.stderr)
    print("| Pass | Compilations | Proved | For all sizes | Median seconds |\n| --- | --: | --: | --: | --: |")
    for subject, compilations in groups.items():
        proved = [claims for claims in compilations.values() if all(one["answer"] == "proved" for one in claims)]
        general = [claims for claims in proved if not any(one["concrete_sizes"] for one in claims)]
        seconds = statistics.median(sum(one["seconds"] for one in claims) for claims in compilations.values())
        total = len(compilations)
        print(f"| {subject} | {total} | {len(proved) / total:.1%} | {len(general) / total:.1%} | {seconds:.4f} |")


if __name__ == "__main__":
    main(sys.argv[1], "--kernels" in sys.argv)
