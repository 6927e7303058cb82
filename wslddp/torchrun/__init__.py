"""The user's torch, which lives in another process: launcher.py and collective.py run in their Python."""
