"""Check each layer between the PCs. Each PC measures, posts what it saw, and judges itself."""
