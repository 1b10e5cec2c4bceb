"""The classes of `paddle.io` that inference programs import. Oar does not load training data."""

from oar.paddle._missing import import_only


class Dataset:
    """A base for classes that define `__getitem__` and `__len__`."""


class IterableDataset(Dataset):
    """A base for classes that define `__iter__`."""


class Sampler:
    """A base for classes whose `__iter__` gives positions in `data_source`."""

    def __init__(self, data_source: object = None) -> None:
        self.data_source = data_source


BatchSampler = import_only("paddle.io.BatchSampler")
DataLoader = import_only("paddle.io.DataLoader")
DistributedBatchSampler = import_only("paddle.io.DistributedBatchSampler")
