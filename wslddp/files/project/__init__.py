"""The policy of `--sync`: another PC's folder mirrors the project, which is the folder that `run` is typed in."""
