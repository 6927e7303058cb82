"""The policy of --install: read the seat's Python environment, and have uv make its like on another PC."""
