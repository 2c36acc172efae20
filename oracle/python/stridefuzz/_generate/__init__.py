"""What a hunt gets from Python: calls out of PyTorch's databases, and programs that are rehearsed on real objects."""
