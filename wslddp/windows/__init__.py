"""The Windows side: its facts, its changes and .wslconfig."""
