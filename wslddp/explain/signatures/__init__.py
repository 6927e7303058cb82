"""Everything that wslddp recognises in a log, in one table for each program.

The wordings are those of the programs' source. Where several rows match one message, the first of them counts, so the
more exact ones come first. To teach wslddp a message, add a row and a case to the tests.
"""

from wslddp.explain.signatures import checkpoints, context, gloo, gpu, launchers, nccl, ray, store, system

SIGNATURES = (
    *store.ROWS,
    *gloo.ROWS,
    *nccl.ROWS,
    *launchers.ROWS,
    *ray.ROWS,
    *checkpoints.ROWS,
    *gpu.ROWS,
    *system.ROWS,
    *context.ROWS,
)
