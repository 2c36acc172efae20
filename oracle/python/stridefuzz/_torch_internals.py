"""Each private name of PyTorch that the package uses, each name that it patches, and what is lost without them.

Using a name that is missing raises MissingInterface. Code that can do without an interface asks `is_present`, and has
the worker pass on `lacking`. Nothing is imported before it is used, since Inductor takes seconds to load.
"""

from __future__ import annotations

import functools
import importlib
import sys
import types
import unittest
from typing import Any, Callable, ContextManager, Iterable
from unittest import mock

import torch

# This release has every interface. What an earlier one lacks had not been written yet.
COMPLETE_SINCE = (2, 14)


def release() -> tuple[int, ...]:
    return tuple(int(part) for part in torch.__version__.split(".")[:2])


class MissingInterface(Exception):
    """It is no AttributeError or ImportError, so that nothing takes it for an optional feature."""


def _find(path: str) -> tuple[Any, str] | None:
    """The object that has the last name of `module:a.b().c`, and that name. In a dict, a step is a key."""
    module, _, attributes = path.partition(":")
    *steps, name = attributes.split(".")
    try:
        owner: Any = importlib.import_module(module)
        for step in steps:
            if isinstance(owner, dict):
                owner = owner[step]
            else:
                owner = getattr(owner, step[:-2])() if step.endswith("()") else getattr(owner, step)
    except (ImportError, AttributeError, KeyError):
        return None
    return (owner, name) if hasattr(owner, name) else None


class Interface:
    """Names that are needed together. Each is an attribute, and is looked up at each use."""

    def __init__(self, loss: str, **paths: str) -> None:
        """`loss` goes on from "so". A name that has moved has several paths, with spaces between them."""
        self.loss = loss
        self.paths = paths

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("paths", ()):
            raise AttributeError(name)
        return getattr(*self.place_of(name))

    def find(self, name: str) -> tuple[Any, str] | None:
        return next(filter(None, map(_find, self.paths[name].split())), None)

    def place_of(self, name: str) -> tuple[Any, str]:
        found = self.find(name)
        if found is None:
            raise MissingInterface(self.lack())
        return found

    def missing(self) -> list[str]:
        return [path.split()[0].replace(":", ".") for name, path in self.paths.items() if self.find(name) is None]

    def is_present(self) -> bool:
        return not self.missing()

    def has_gone(self) -> bool:
        """The feature behind it is probably still there, under a name that we do not know."""
        return release() >= COMPLETE_SINCE and not self.is_present()

    def lack(self) -> str:
        return f"PyTorch {torch.__version__} lacks {', '.join(self.missing())}, so {self.loss}"

    def require(self) -> None:
        if not self.is_present():
            raise MissingInterface(self.lack())

    def patch(self, name: str, replacement: object) -> ContextManager[object]:
        return mock.patch.object(*self.place_of(name), replacement)

    def wrap(self, name: str, around: Callable[..., object]) -> ContextManager[object]:
        """Patches a function or a method. `around` gets the original, and then the arguments."""
        original = getattr(self, name)
        return self.patch(name, functools.wraps(original)(lambda *args, **more: around(original, *args, **more)))

    def replace_for_good(self, name: str, replacement: object) -> None:
        setattr(*self.place_of(name), replacement)


def lacking(interfaces: Iterable[Interface]) -> list[str]:
    """A sentence for each that is not there."""
    return [interface.lack() for interface in interfaces if not interface.is_present()]


CONFIGS = {name: f"torch._{name}.config" for name in ("inductor", "dynamo", "functorch")}


def find_setting(config: str, key: str) -> tuple[Any, str] | None:
    """The object that has the setting, and its name there. A key may have dots, as `cpp.threads` has."""
    return _find(f"{CONFIGS[config]}:{key}")


def names_of_settings() -> list[str]:
    configs = map(importlib.import_module, CONFIGS.values())
    return [name for config in configs for name in getattr(config, "_config", vars(config))]


class Configuration(Interface):
    """Settings, with the values that we give them."""

    def __init__(self, loss: str, **configs: dict[str, object]) -> None:
        super().__init__(loss, **{key: f"{CONFIGS[config]}:{key}" for config in configs for key in configs[config]})
        self.configs = configs
        self.values = {key: value for values in configs.values() for key, value in values.items()}


# Without one of these, what needs it stops with an error.

# Those of an instance are used directly, as in `tensor._version`.
CORE = Interface(
    "no tensor or operator can be described",
    version="torch:Tensor._version",
    identity="torch:Tensor._cdata",
    base="torch:Tensor._base",
    is_zero="torch:Tensor._is_zerotensor",
    schema="torch:ops.aten.add.Tensor._schema",
    negated_view="torch:_neg_view",
    Overload="torch._ops:OpOverload",
    OverloadPacket="torch._ops:OpOverloadPacket",
    operator_names="torch._C:_dispatch_get_all_op_names",
    has_kernel="torch._C:_dispatch_has_kernel_for_dispatch_key",
    DispatchMode="torch.utils._python_dispatch:TorchDispatchMode",
    FakeTensorMode="torch._subclasses:FakeTensorMode",
    flatten="torch.utils._pytree:tree_flatten",
    unflatten="torch.utils._pytree:tree_unflatten",
)
DYNAMO = Interface(
    "torch.compile cannot be reset or watched",
    reset="torch._dynamo:reset",
    counters="torch._dynamo.utils:counters",
    list_backends="torch._dynamo:list_backends",
    lookup_backend="torch._dynamo.backends.registry:lookup_backend",
    call_user_compiler="torch._dynamo.output_graph:OutputGraph.call_user_compiler",
    graph_break="torch._dynamo:graph_break",
)
AOT_AUTOGRAD = Interface(
    "AOTAutograd's graphs cannot be shown or varied",
    as_backend="torch._dynamo.backends.common:aot_autograd",
    compile_module="torch._dynamo.backends.common:aot_module_simplified",
)
COMPILED_AUTOGRAD = Interface(
    "it has no compiled autograd",
    enable="torch._dynamo.compiled_autograd:_enable torch._dynamo.compiled_autograd:enable",
)
CODE_GENERATION = Interface(
    "the code that Inductor generates cannot be named",
    codegen="torch._inductor.graph:GraphLowering.codegen",
    usable_vectors="torch._inductor.cpu_vec_isa:valid_vec_isa_list torch._inductor.codecache:valid_vec_isa_list",
    chosen_vectors="torch._inductor.cpu_vec_isa:pick_vec_isa torch._inductor.codecache:pick_vec_isa",
)
LOWERING = Interface(
    "Inductor cannot be made to realize every value",
    run_node="torch._inductor.graph:GraphLowering.run_node",
    TensorBox="torch._inductor.ir:TensorBox",
)
PASS_HOOKS = Interface(
    "Inductor's passes cannot be watched one by one",
    apply_graph_pass="torch.fx.passes.graph_transform_observer:GraphTransformObserver.apply_graph_pass",
    apply_module_pass="torch.fx.passes.graph_transform_observer:GraphTransformObserver.apply_gm_pass",
    apply_patterns="torch._inductor.pattern_matcher:PatternMatcherPass.apply",
    apply_handler="torch._inductor.pattern_matcher:GraphPatternEntry.apply",
    apply_replacement="torch._inductor.pattern_matcher:ReplacementPatternEntry.apply",
)
TRACING = Interface(
    "no seed can be traced",
    compile="torch:compile",
    make_fx="torch.fx.experimental.proxy_tensor:make_fx",
)
TRACING_AS_INDUCTOR = Interface(
    "no seed can be traced as Inductor would trace it",
    decompositions="torch._inductor.decomposition:select_decomp_table",
    view_to_reshape="torch._inductor.fx_passes.post_grad:view_to_reshape",
    set_fake_mode="torch._inductor.virtualized:V.set_fake_mode",
)
SIMULATED_GPU = Interface(
    "no GPU can be simulated",
    without_dispatch="torch._C:_DisableTorchDispatch",
    without_functions="torch._C:DisableTorchFunction",
    without_modes="torch.utils._python_dispatch:_disable_current_modes",
    FakeTensor="torch._subclasses.fake_tensor:FakeTensor",
    as_meta="torch._subclasses.fake_tensor:in_kernel_invocation_manager",
    fake_of="torch._subclasses.fake_tensor:FakeTensorConverter.from_real_tensor",
    fake_mode_of="torch._guards:detect_fake_mode",
    has_triton="torch.utils._triton:has_triton",
    hash_of_triton="torch.utils._triton:triton_hash_with_backend",
    CudaInterface="torch._dynamo.device_interface:CudaInterface",
    properties_for_workers="torch._dynamo.device_interface:caching_worker_device_properties",
    config="torch._inductor.compile_fx:config",
    compile_graph="torch._inductor.compile_fx:compile_fx_inner",
    ir="torch._inductor.graph:ir",
    lower_constant="torch._inductor.graph:GraphLowering.get_attr",
    name_of_constant="torch._inductor.graph:GraphLowering.constant_name",
    properties_of="torch._inductor.runtime.hints:DeviceProperties.create",
    benchmarker="torch._inductor.runtime.benchmarking:benchmarker",
    use_gpu_driver="torch._inductor.runtime.triton_helpers:set_driver_to_gpu",
    precompile="torch._inductor.runtime.triton_heuristics:CachingAutotuner.precompile",
    run_kernel="torch._inductor.runtime.triton_heuristics:CachingAutotuner.run",
)
WATCHING = Interface(
    "no program can be watched",
    compile_function="torch._dynamo.eval_frame:_TorchDynamoContext.__call__",
    skip_code="torch._dynamo.eval_frame:skip_code",
    set_eval_frame="torch._C._dynamo.eval_frame:set_eval_frame",
    run_backward="torch.autograd:_engine_run_backward",
    without_compiled_autograd="torch._dynamo.compiled_autograd:_disable",
    set_stance="torch.compiler:set_stance",
    graph_task="torch._C:_current_graph_task_id",
    has_transforms="torch._C:_are_functorch_transforms_active",
    dispatch_modes="torch._C:_len_torch_dispatch_stack",
    function_modes="torch.overrides:_get_current_function_mode_stack",
    saved_tensor_hooks="torch._C:_autograd._top_saved_tensors_default_hooks",
    inductor_settings="torch._inductor.config:_config",
    configured="torch._inductor.config:patch",
    name_of_target="torch.fx.node:_get_qualified_name",
)
COLLECTIVES = Interface(
    "a graph with collectives is not checked",
    group_named="torch.distributed.distributed_c10d:_resolve_process_group",
    scoped_library="torch.library:_scoped_library",
)
OP_DB = Interface("no call is harvested", entries="torch.testing._internal.common_methods_invocations:op_db")


def load_op_db() -> Any:
    """Loading it changes PyTorch's settings for good. MODULE_DB loads only after it."""
    stand_in: Any = types.ModuleType("expecttest")  # Only PyTorch's test runner uses that package.
    stand_in.TestCase = unittest.TestCase
    sys.modules.setdefault("expecttest", stand_in)
    return OP_DB.entries


# Without one of these a verdict is weaker. If it has gone, the worker does not start, or it refuses the program.

OUT_OF_REACH = 1_000_000
PINNED = Configuration(
    "a verdict could depend on your caches, or on earlier programs",
    dynamo={
        "suppress_errors": False,
        "disable": False,
        "recompile_limit": OUT_OF_REACH,
        "accumulated_recompile_limit": OUT_OF_REACH,
        "automatic_dynamic_local_pgo": False,
        "automatic_dynamic_remote_pgo": False,
        "caching_precompile": False,
    },
    functorch={"enable_autograd_cache": False, "enable_remote_autograd_cache": False},
    inductor={"fx_graph_cache": False, "fx_graph_remote_cache": False},
)
PINNED_BY_FORMER_NAMES = {"dynamo": dict.fromkeys(("cache_size_limit", "accumulated_cache_size_limit"), OUT_OF_REACH)}
CAPTURING = Configuration(
    "a case with sizes from data would not reach the compiler whole",
    dynamo={"capture_scalar_outputs": True, "capture_dynamic_output_shape_ops": True},
)
DRAWING_AS_EAGER = Configuration("Inductor would not draw eager's random numbers", inductor={"fallback_random": True})
FAKE_TENSOR_CACHE = Interface(
    "a verdict could depend on earlier programs", clear="torch._subclasses:FakeTensorMode.cache_clear"
)
CACHING = Configuration(
    "its graph caches cannot be turned on",
    functorch={"enable_autograd_cache": True},
    inductor={"fx_graph_cache": True},
)
GRAPH_CACHES = Interface(
    "its graph caches are not tested",
    folder_of_inductor="torch._inductor.codecache:FxGraphCache._get_tmp_dir",
    folder_of_aot_autograd="torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache._get_tmp_dir",
    # What an environment variable forces outranks the setting.
    forced_in_inductor="torch._inductor.config:_config.fx_graph_cache.env_value_force",
    forced_in_aot_autograd="torch._functorch.config:_config.enable_autograd_cache.env_value_force",
)
STANCE = Interface("spare calls, which test the guards, are not made", set="torch.compiler:set_stance")


# Without one of these the work goes on, and the command says once what is lost.

MODES = Interface("a misspelt --mode is noticed late", options="torch._inductor:list_mode_options")
SHORTCUTS = Interface(
    "a hunt is slower",
    profile_guards="torch._dynamo.guards:profile_guard_manager",
    log_metrics="torch._dynamo.utils:get_metrics_context()._on_exit",
    reset_philox="torch._decomp.decompositions_for_rng:PhiloxStateTracker.reset",
    uses_philox="torch._functorch.config:functionalize_rng_ops",
)
KERNEL_BATCHES = Interface(
    "each C++ kernel is built by itself, which is slower",
    load="torch._inductor.codecache:CppPythonBindingsCodeCache.load_pybinding",
    vector_width="torch._inductor.config:cpp.simdlen",
    configured="torch._inductor.config:patch",
)
INDUCTOR_PASSES = Interface(
    "every case is compiled in full, which is slower, and no failure is traced to one of Inductor's passes",
    OutputCode="torch._inductor.output_code:OutputCode",
    compile_fx="torch._inductor.compile_fx:compile_fx",
    view_to_reshape="torch._inductor.compile_fx:view_to_reshape",
    propagate_fake_tensors="torch._inductor.compile_fx:fake_tensor_prop",
    run_post_grad="torch._inductor.compile_fx:_recursive_post_grad_passes",
    apply_lowering="torch._inductor.pattern_matcher:LoweringPatternEntry.apply",
    set_fake_mode="torch._inductor.virtualized:V.set_fake_mode",
    below_autograd="torch._C:_AutoDispatchBelowADInplaceOrView",
)
ON_A_SIMULATED_GPU = Configuration(
    "a setting that needs a real GPU may show as an error",
    inductor={
        "compile_threads": 1,
        "use_static_cuda_launcher": False,
        "autotune_local_cache": False,
        "max_autotune": False,
        "max_autotune_gemm": False,
        "triton.cudagraphs": False,
    },
)
TRITON_WRITES = Interface(
    "a kernel is not held to the writes that PyTorch infers",
    infer="torch._higher_order_ops.triton_kernel_wrap:identify_accessed_tensors "
    "torch._higher_order_ops.triton_kernel_wrap:identify_mutated_tensors",
)
PADDING = Interface("padded strides are not counted", count="torch._inductor.metrics:num_comprehensive_padding")
OUTPUT_STRIDES = Interface(
    "more cases may need a second, full compilation",
    record="torch._inductor.compile_fx:_recursive_record_original_output_strides",
)
CURING = Configuration(
    "failures are grouped without trying those settings",
    functorch={"view_replay_for_aliased_outputs": False, "donated_buffer": False},
    inductor={
        "enable_auto_functionalized_v2": False,
        "max_fusion_size": 1,
        "inplace_buffers": False,
        "layout_optimization": False,
        "pattern_matcher": False,
        "disabled_passes": "reinplace_inplaceable_ops",
    },
)
DECOMPOSING = Interface(
    "no failure is traced to a decomposition",
    tables="torch._decomp:global_decomposition_table",
    composite="torch._C:DispatchKey.CompositeImplicitAutograd",
    autograd="torch._C:DispatchKey.Autograd",
    kernels="torch:ops.aten.add.Tensor.py_kernels",
    chosen_kernels="torch:ops.aten.add.Tensor._dispatch_cache",
)
FALLING_BACK = Interface(
    "no failure is traced to a lowering",
    call_function="torch._inductor.graph:GraphLowering.call_function",
    lowerings="torch._inductor.lowering:lowerings",
    handler="torch._inductor.lowering:fallback_handler",
)
KERNELS = Interface(
    "no failure is traced to a code generator",
    enter="torch._inductor.codegen.common:Kernel.__enter__",
    Vectorized="torch._inductor.codegen.cpp:CppVecKernel",
    configured="torch._inductor.config:patch",
)
TRACING_CALLS = Interface(
    "no failure is traced to Dynamo's model of a call",
    call_function="torch._dynamo.symbolic_convert:InstructionTranslatorBase.call_function",
    break_graph="torch._dynamo.exc:unimplemented_v2 torch._dynamo.exc:unimplemented",
)
SIDE_EFFECTS = Interface(
    "no failure is traced to Dynamo's side effects",
    repeat="torch._dynamo.side_effects:SideEffects.codegen_update_mutated",
    modified="torch._dynamo.side_effects:SideEffects._get_modified_vars",
)
PATTERNS = Interface(
    "Inductor's own patterns are not harvested",
    register_all="torch._inductor.fx_passes.joint_graph:lazy_init",
    registered="torch._inductor.pattern_matcher:_known_precompiled_patterns",
    joint="torch._inductor.fx_passes.joint_graph:pass_patterns",
    post_grad="torch._inductor.fx_passes.post_grad:pass_patterns",
)
PACKAGE_OF_PATTERNS = "torch._inductor.fx_passes."
MODULE_DB = Interface("no module is harvested", entries="torch.testing._internal.common_modules:module_db")
FALLBACKS = Interface(
    "a hunt does not prefer the operators for which Inductor writes code",
    operators="torch._inductor.lowering:fallbacks",
    decompositions="torch._inductor.decomposition:select_decomp_table",
)
REPLACEMENTS = Interface(
    "a pass's own examples give no seeds", register="torch._inductor.pattern_matcher:register_replacement"
)
REGIONS = Interface(
    "an import does not keep such regions as helpers",
    checkpoint="torch.utils.checkpoint:checkpoint",
    cond="torch._higher_order_ops.cond:cond",
    while_loop="torch._higher_order_ops.while_loop:while_loop",
    scan="torch._higher_order_ops.scan:scan",
    vmap="torch.func:vmap",
    nested_compile_region="torch._higher_order_ops.invoke_subgraph:invoke_subgraph_placeholder",
)
VERSION_COUNTERS = Interface(
    "an import may get wrong which tensors share a version counter, and which writes leave it alone",
    set="torch._C:_autograd._unsafe_set_version_counter",
    preserve="torch.autograd:_unsafe_preserve_version_counter",
    preserve_in_grad_mode="torch.autograd.grad_mode:_unsafe_preserve_version_counter",
)
CUSTOM_OPERATORS = Interface(
    "a custom operator without a fake kernel may be taken to have one", defined="torch._library.custom_ops:OPDEFS"
)
REDISPATCH = Interface(
    "a program with its own operators does not import", KeySet="torch._C:DispatchKeySet", Key="torch._C:DispatchKey"
)
ALIASING_CHECKS = Interface(
    "an operator's undeclared alias may show as an error",
    in_cpp="torch._library.utils:_c_check_aliasing_constraint",
    in_python="torch._library.utils:check_aliasing_constraint",
)


def is_inductors(function: Callable[..., object]) -> bool:
    return function.__module__.startswith("torch._inductor")


# Lines for the programs that are made of printed graphs. If a name has gone, such a program does not load.
IMPORT_OF_INPUT_READER = "from torch._dynamo.debug_utils import InputReader"
IMPORTS_FOR_GRAPHS = 'import torch._dynamo\n\nif torch.__version__ >= "2.1":\n    import torch._inductor.inductor_prims'
LINES_THAT_CAPTURE = [f"{CONFIGS['dynamo']}.{key} = {value}" for key, value in CAPTURING.values.items()]
