"""Carry files between PCs, and never destroy one on a guess.

The modules here are the one way to scan, guard, carry, install and set aside. `project/` and `saves/` are policies,
which only decide what is to be where.
"""
