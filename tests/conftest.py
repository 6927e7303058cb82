"""Settings for all tests."""

import os


def pytest_xdist_auto_num_workers():
    """Run one more worker than there are cores, up to four: a lab test spends much of its time waiting."""
    return min(len(os.sched_getaffinity(0)) + 1, 4)
