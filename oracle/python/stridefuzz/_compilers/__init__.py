"""Runs a program on torch.compile, or on a compiler of exported programs."""
