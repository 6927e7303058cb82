"""Start a job: `wslddp run` does it, and `wslddp env` tells other launchers how."""
