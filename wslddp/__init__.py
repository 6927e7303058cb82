"""Train one PyTorch model across Windows PCs, from WSL2."""

__version__ = "0.5.0"
