"""Paddle's inference API, on `oar.Model`."""

from oar.paddle import __version__
from oar.paddle.inference._config import Config, PlaceType, PrecisionType
from oar.paddle.inference._predictor import (
    DataType,
    Predictor,
    PredictorPool,
    Tensor,
    create_predictor,
    get_num_bytes_of_data_type,
)

__all__ = [
    "Config",
    "DataType",
    "PlaceType",
    "PrecisionType",
    "Predictor",
    "PredictorPool",
    "Tensor",
    "create_predictor",
    "get_num_bytes_of_data_type",
    "get_version",
]


def get_version() -> str:
    """Paddle's form: its callers read the release from the first line."""
    import oar

    return f"version: {__version__}\nruntime: Oar {oar.__version__}\n"
