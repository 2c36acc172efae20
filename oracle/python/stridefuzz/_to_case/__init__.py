"""Turns Python programs, graphs and PyTorch's own samples into the text of cases."""
