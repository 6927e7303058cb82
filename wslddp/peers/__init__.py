"""How PCs find each other and share what they know. verify and run both build on it."""
