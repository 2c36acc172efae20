def keywords_for(options):
    """Sets each option where PyTorch has it, and returns those that are keywords of torch.compile."""
    import ast
    import contextlib
    import functools
    import importlib

    keywords = {}
    for key, value in options:
        with contextlib.suppress(SyntaxError, ValueError):
            value = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
        if key in ("dynamic", "fullgraph", "mode"):
            keywords[key] = value
        elif key.startswith("backend."):
            keywords.setdefault("options", {})[key.partition(".")[2]] = value
        for part in ("inductor", "dynamo", "functorch"):
            *groups, name = key.replace(f"torch._{part}.config.", "").replace(f"{part}.", "", 1).split(".")
            config = importlib.import_module(f"torch._{part}.config")
            owner = functools.reduce(lambda outer, group: getattr(outer, group, None), groups, config)
            if key not in keywords and hasattr(owner, name):
                setattr(owner, name, value)
                break
    return keywords
