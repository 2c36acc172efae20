"""The package's own tests. They need pytest and PyTorch, and no build."""
