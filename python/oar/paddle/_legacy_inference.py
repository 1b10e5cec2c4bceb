"""The predictor of Paddle 1.x, whose names live in `fluid.core`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oar import _core, _tensor
from oar._errors import (
    InvalidArgumentError,
    PreconditionUnmetError,
    UnimplementedError,
    WrongTypeError,
)
from oar.paddle.inference import (
    Config,
    DataType,
    PlaceType,
    Predictor,
    Tensor,
    get_num_bytes_of_data_type,
)
from oar.paddle.inference._predictor import data_type_of, numpy_dtype_of, reshaped

__all__ = [
    "AnalysisConfig",
    "AnalysisPredictor",
    "NativeConfig",
    "PaddleBuf",
    "PaddleDType",
    "PaddlePlace",
    "PaddleTensor",
    "ZeroCopyTensor",
    "create_paddle_predictor",
    "paddle_dtype_size",
]

AnalysisConfig = Config
PaddleDType = DataType
PaddlePlace = PlaceType
ZeroCopyTensor = Tensor
paddle_dtype_size = get_num_bytes_of_data_type

# The types that a buffer is made from or read as, in the order that conversion tries them.
_BUFFER_TYPES = {np.dtype(dtype): data_type_of(dtype) for dtype in ("int32", "int64", "float32")}


def _elements(data: object, copy: bool) -> NDArray[Any]:
    """`data` as a dense array, of the first of the buffer types that holds it safely."""
    array = np.asarray(_tensor.as_array(data))
    if isinstance(data, list | tuple) and array.dtype == np.float64:
        array = array.astype(np.float32)
    if array.dtype in _BUFFER_TYPES:
        return _core.tensor_copy(array, None) if copy or not array.flags.c_contiguous else array
    for dtype in _BUFFER_TYPES:
        if np.can_cast(array.dtype, dtype):
            return _core.tensor_copy(array, dtype.name)
    raise WrongTypeError(f"int32, int64 and float32 cannot hold an array of {array.dtype}")


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


class PaddleBuf:
    """Untyped bytes, made from a byte count, a list of floats or an array."""

    __slots__ = ("_bytes", "_is_borrowed")

    def __init__(self, source: int | Sequence[float] | NDArray[Any] = 0) -> None:
        self._bytes: NDArray[np.uint8] = np.empty(0, np.uint8)
        self._is_borrowed = False
        if isinstance(source, int | np.integer):
            self.resize(int(source))
        else:
            self.reset(source)

    @classmethod
    def _over(cls, array: NDArray[Any], is_borrowed: bool) -> PaddleBuf:
        buffer = cls.__new__(cls)
        buffer._bytes, buffer._is_borrowed = _bytes_of(array), is_borrowed
        return buffer

    def length(self) -> int:
        return self._bytes.size

    def empty(self) -> bool:
        return self._bytes.size == 0

    def resize(self, length: int) -> None:
        """Never shrinks. Growing gives zeros in place of the old contents."""
        if length < 0:
            raise InvalidArgumentError(f"a buffer cannot have {length} bytes")
        if length > self._bytes.size:
            if self._is_borrowed:
                raise PreconditionUnmetError("a buffer over borrowed memory cannot grow")
            self._bytes = _core.tensor_copy(np.broadcast_to(np.uint8(0), length), None)

    def reset(self, source: Sequence[float] | NDArray[Any]) -> None:
        """Copies `source` to the start, growing if need be. A list is taken as float32."""
        if isinstance(source, list | tuple):
            source = np.array(source, np.float32)
        data = _bytes_of(_elements(source, copy=False))
        self.resize(data.size)
        self._bytes[: data.size] = data

    def _as(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        return self._bytes[: self._bytes.size - self._bytes.size % dtype.itemsize].view(dtype)

    def tolist(self, dtype: str) -> list[Any]:
        """The whole buffer reinterpreted, not converted."""
        if dtype not in ("int32", "int64", "float32"):
            raise UnimplementedError(f"a buffer reads as int32, int64 or float32, not {dtype!r}")
        values: list[Any] = self._as(np.dtype(dtype)).tolist()
        return values

    def int32_data(self) -> list[int]:
        return self.tolist("int32")

    def int64_data(self) -> list[int]:
        return self.tolist("int64")

    def float_data(self) -> list[float]:
        return self.tolist("float32")


class PaddleTensor:
    """A buffer with a name, a shape, a type and LoD, each of which may be assigned."""

    __slots__ = ("_data", "dtype", "lod", "name", "shape")

    def __init__(
        self,
        data: object = None,
        name: str = "",
        lod: Sequence[Sequence[int]] = (),
        copy: bool = True,
    ) -> None:
        self.name = name
        self.lod = [list(level) for level in lod]
        if data is None:
            self._data, self.dtype = PaddleBuf(), DataType.FLOAT32
            self.shape: list[int] = []
        else:
            array = _elements(data, copy)
            self._data = PaddleBuf._over(array, is_borrowed=not copy)
            self.dtype, self.shape = _BUFFER_TYPES[array.dtype], list(array.shape)

    @classmethod
    def _of_output(cls, name: str, array: NDArray[Any]) -> PaddleTensor:
        tensor = cls.__new__(cls)
        tensor.name, tensor.lod, tensor.shape = name, getattr(array, "lod", []), list(array.shape)
        tensor.dtype = data_type_of(array.dtype)
        tensor._data = PaddleBuf._over(np.asarray(array), is_borrowed=False)
        return tensor

    @property
    def data(self) -> PaddleBuf:
        return self._data

    @data.setter
    def data(self, buffer: PaddleBuf) -> None:
        if not isinstance(buffer, PaddleBuf):
            raise WrongTypeError(f"data must be a PaddleBuf, not {type(buffer).__name__}")
        borrowed = buffer._is_borrowed
        contents = buffer._bytes if borrowed else _core.tensor_copy(buffer._bytes, None)
        self._data = PaddleBuf._over(contents, borrowed)

    def _view(self) -> NDArray[Any]:
        return reshaped(self._data._as(numpy_dtype_of(self.dtype)), self.shape, self.name)

    def as_ndarray(self) -> NDArray[Any]:
        return self._view().copy()


class NativeConfig:
    """The settings of Paddle's first predictor, as plain fields."""

    def __init__(self) -> None:
        self.model_dir = self.prog_file = self.param_file = ""
        self.use_gpu = self.specify_input_name = False
        self.device = 0
        self.fraction_of_gpu_memory = -1.0
        self._threads = 0

    def set_cpu_math_library_num_threads(self, threads: int) -> None:
        self._threads = threads

    def cpu_math_library_num_threads(self) -> int:
        return self._threads

    def _as_config(self) -> Config:
        config = (
            Config(self.model_dir) if self.model_dir else Config(self.prog_file, self.param_file)
        )
        config.switch_specify_input_names(self.specify_input_name)
        config.set_cpu_math_library_num_threads(self._threads)
        if self.use_gpu:
            config.enable_use_gpu(device_id=self.device)
        return config


class AnalysisPredictor(Predictor):
    get_input_tensor = Predictor.get_input_handle
    get_output_tensor = Predictor.get_output_handle

    def get_input_tensor_shape(self) -> dict[str, list[int]]:
        return {port.name: list(port.shape or ()) for port in self._model.inputs}

    def zero_copy_run(self) -> Any:
        return super().run()

    def run(self, inputs: Sequence[PaddleTensor] | None = None) -> Any:
        """Inputs go by feed column, or by name after `switch_specify_input_names`."""
        if inputs is None:
            return super().run()
        self._require_count(len(inputs))
        by_name = self._config.specify_input_name()
        feed = {}
        for name, tensor in zip(self._inputs, inputs, strict=True):
            if not isinstance(tensor, PaddleTensor):
                raise WrongTypeError(f"run takes PaddleTensors, not {type(tensor).__name__}")
            array = _tensor.Tensor(tensor._view(), tensor.lod) if tensor.lod else tensor._view()
            feed[tensor.name if by_name else name] = array
        outputs = self._model.run(feed)
        return [PaddleTensor._of_output(name, outputs[name]) for name in self._output_names]


def create_paddle_predictor(config: Config | NativeConfig) -> AnalysisPredictor:
    return AnalysisPredictor(config._as_config() if isinstance(config, NativeConfig) else config)
