"""What a launcher of the user's own needs, for `wslddp env` and `run --dry-run`, and which options torchrun has."""
