# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN201, ANN202
"""The renderer's arrays, on the device that Taichi runs on, and launching kernels on them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from foldline.sim1.kernels import bound, compiler_options
from foldline.sim1.render.lanes import BLOCK, Lanes, on_cpu
from foldline.sim1.runtime import ti

Array = ti.types.ndarray

_ALIGNMENT = 64  # Bytes. A whole vector is loaded only from a multiple of its size.


@ti.kernel
def _copy(source: Array(ndim=1), target: Array(ndim=1)):
    for i in range(source.shape[0]):
        target[i] = source[i]


class _Vectors(ti.VectorNdarray):
    """Taichi 1.7 frees only its arrays of scalars, and each episode would leave its geometry behind."""

    __del__ = ti.ScalarNdarray.__del__


class Buffer:
    """Zeros, to begin with. With `vectors`, kernels see its last axis as one."""

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike = np.float32, *, vectors: bool = False
    ) -> None:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = np.zeros(size + _ALIGNMENT, np.uint8)
        self.host: NDArray[Any] = memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
        self.device: Any = self.host
        """What kernels work on. On a CPU it is `host`."""
        if not on_cpu():
            number = ti.f32 if self.host.dtype == np.float32 else ti.i32
            self.device = _Vectors(shape[-1], number, shape[:-1]) if vectors else ti.ndarray(number, shape)

    @classmethod
    def of(cls, values: ArrayLike, *, vectors: bool = False) -> "Buffer":
        """A copy, in 32 bits."""
        values = np.asarray(values)
        buffer = cls(values.shape, np.float32 if values.dtype.kind == "f" else np.int32, vectors=vectors)
        buffer.host[:] = values
        buffer.upload()
        return buffer

    def upload(self) -> None:
        """Let kernels see what has been written to `host`."""
        if self.device is not self.host:
            self.device.from_numpy(self.host)

    def download(self) -> NDArray[Any]:
        """`host`, with what kernels have written. It must be flat."""
        if self.device is not self.host:
            _copy(self.device, self.host)
            ti.sync()  # Until then Vulkan counts arrays as in use, and would never free one that is dropped.
        return self.host


class Grid:
    """How pictures of one size lie in a flat buffer: one after another, with padded rows."""

    def __init__(self, pictures: int, height: int, width: int) -> None:
        self.shape, self.stride = (pictures, height, width), -(-width // BLOCK) * BLOCK
        self.sizes = Buffer.of([*self.shape, self.stride])
        """For `sizes_of`: the pictures' number, height, width and stride."""

    def buffer(self, dtype: DTypeLike) -> Buffer:
        """With room after the last picture, where lanes that are past its edge read."""
        pictures, height, _ = self.shape
        return Buffer(((pictures * height + 4) * self.stride + BLOCK * (height + 4),), dtype)

    def pictures(self, flat: NDArray[Any]) -> NDArray[Any]:
        """[pictures, height, width] a view of a buffer's `host`."""
        pictures, height, width = self.shape
        return flat[: pictures * height * self.stride].reshape(pictures, height, -1)[..., :width]


@ti.func
def sizes_of(sizes: ti.template()):
    """A `Grid`'s, one by one. Taichi cannot hand a vector from a kernel's start to its parallel loops."""
    return sizes[0], sizes[1], sizes[2], sizes[3]


def launcher(kernel: Any, *buffers: Buffer, exact: bool = False) -> Callable[[], None]:
    """`kernel` on these buffers. Unless it must be `exact`, a CPU may reorder its arithmetic."""
    if not on_cpu():
        return functools.partial(kernel, *(buffer.device for buffer in buffers))
    arrays = [
        buffer.host.reshape(-1, BLOCK) if isinstance(parameter.annotation, Lanes) else buffer.host
        for buffer, parameter in zip(buffers, kernel._primal.arguments, strict=True)
    ]
    # Taichi's own optimisation would double the time to compile, and LLVM does that work again.
    with compiler_options(real_matrix_scalarize=False, advanced_optimization=False, fast_math=not exact):
        return bound(kernel, *arrays)
