"""`wslddp bench`: time the user's own script on each PC alone, on all together, and with each traffic option."""
