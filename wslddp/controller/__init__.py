"""Takes a job or a verify from its start to its end, on this PC or on several. `machine` decides, and `loop` acts."""
