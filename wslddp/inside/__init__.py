"""What wslddp adds to the user's own Python, to count or time an unchanged script's steps, cut its traffic or
balance its batches.

startup/sitecustomize.py loads this package by its path, so wslddp need not be installed there. Its modules import each
other relatively, and need nothing but torch and Python 3.9. wslddp's own process imports only `traffic`, `report`,
`slots`, `trainer` and parts of `balancing`.
"""
