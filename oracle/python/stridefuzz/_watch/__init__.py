"""Checks what an unmodified program compiles, as it runs, and without its noticing."""
