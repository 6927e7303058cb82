"""Measurements in, findings out. Nothing here reads or changes anything, so its tests are cases as data."""
