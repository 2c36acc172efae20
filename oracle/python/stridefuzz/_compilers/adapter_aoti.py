"""AOTInductor: a package is compiled, and loaded again."""

import importlib
import tempfile
from typing import Any


class Adapter:
    promises = ("input-writes", "state", "dynamic-sizes")
    last_stage = "AOTInductor"
    builds_like = "inductor"

    def __call__(self, program: Any) -> Any:
        inductor = importlib.import_module("torch._inductor")
        # The wrapper only calls the kernels, and optimizing it takes most of the time.
        configs = {"aot_inductor.compile_wrapper_opt_level": "O0"}
        with tempfile.TemporaryDirectory() as folder:
            package = f"{folder}/model.pt2"
            inductor.aoti_compile_and_package(program, package_path=package, inductor_configs=configs)
            return inductor.aoti_load_package(package)
