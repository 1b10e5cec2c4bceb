"""The transforms that inference programs import."""

from collections.abc import Callable, Sequence
from typing import Any

from oar.paddle._missing import import_only


class Compose:
    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data


ColorJitter = import_only("paddle.vision.transforms.ColorJitter")
