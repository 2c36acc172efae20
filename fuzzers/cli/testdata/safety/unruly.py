"""Backends that compute the right result, and misbehave on the way."""

import os
import subprocess
import time


def chatty(module, _inputs):
    for _ in range(1000):
        os.write(2, b"x" * (2**20 - 1) + b"\n")
    with open("megabytes_held", "w") as file:
        print(os.fstat(2).st_blocks * 512 >> 20, file=file)
    return module.forward


def starts_a_daemon(module, _inputs):
    daemon = subprocess.Popen(["sleep", "1000"], start_new_session=True)
    with open("daemon.draft", "w") as file:
        print(daemon.pid, file=file)
    os.rename("daemon.draft", "daemon")
    time.sleep(float(os.environ.get("LINGER", 0)))
    return module.forward


def raises_a_latin1_name(_module, _inputs):
    raise RuntimeError("cannot open " + os.fsdecode(b"caf\xe9.so"))
