"""A job as it is stored: what was asked for, how far it has come, its events and its output."""
