"""Why a script cannot be balanced. Each follows the word 'since'. The ranks tell each other its place in ALL."""

NO_DDP = "it works on DistributedDataParallel only, and not on FSDP, DeepSpeed or a model that is not wrapped"
SOME_RANKS = "only some ranks share a model"
JOIN = "the script trains under join()"
OWN_BATCHES = "the script draws its own batches, and not from a DataLoader"
SEVERAL_LOADERS = "a step takes batches from several loaders"
ITERABLE = "the data set is iterable, so no rank knows the others' samples"
OTHER_LOADER = "the loader is not torch's plain DataLoader, or delivers out of order"
OTHER_SAMPLER = "the loader's sampler is not DistributedSampler or Accelerate's, over all ranks"
OTHER_THREAD = "the script takes its batches in a thread"
BATCH_OF_ONE = "each rank has a batch of one"
OTHER_ORDER = "the ranks do not go through the samples in the same order"
GATHERS = "the script gathers tensors of the batch's size"
TOO_FEW_STEPS = "it has not seen four steps of a torch optimiser, in a Python that reads PYTHONPATH"
ALL = (
    "",
    SOME_RANKS,
    OWN_BATCHES,
    SEVERAL_LOADERS,
    ITERABLE,
    OTHER_LOADER,
    OTHER_SAMPLER,
    OTHER_THREAD,
    BATCH_OF_ONE,
    GATHERS,
)
