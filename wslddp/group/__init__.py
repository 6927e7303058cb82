"""Other PCs, handled from this seat."""
