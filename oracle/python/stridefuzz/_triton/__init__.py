"""A simulated GPU: Inductor writes Triton for an H100, Triton makes its IR, and NumPy runs that."""
