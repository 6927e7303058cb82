"""One attempt at a job on one PC: meet the peers, check, start torchrun, and watch it."""
