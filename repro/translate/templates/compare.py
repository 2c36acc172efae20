def compare(compiled, bug_raises=None, eager_raises=None, observe_compiled=observe):
    import traceback

    differences = 0
    for call, (eager_args, args) in enumerate(zip(calls(), calls()), 1):
        eager = dict(observe(fn, eager_args))
        try:
            seen = dict(observe_compiled(compiled, args))
        except Exception:
            raised = traceback.format_exc()
            if eager_raises and eager_raises in raised:
                continue
            if bug_raises is None or bug_raises not in raised or "InvalidCxxCompiler" in raised:
                raise
            print(f"{raised}call {call} raises when compiled  DIFFERS")
            return 1
        for name in {**eager, **seen}:
            same = agree(f"call {call}, {name}", eager.get(name), seen.get(name))
            differences += not same
            print(f"call {call}, {name}{'' if same else '  DIFFERS'}")
            print(f"  eager:    {eager.get(name)}\n  compiled: {seen.get(name)}", flush=True)
    return 1 if differences else 0
