"""What a gate is given: an FX pass, its operators, or another build of PyTorch."""
