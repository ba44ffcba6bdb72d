"""What CPU kernels share: launching on the same buffers, and fields laid out for vector registers.

Taichi checks every argument of every call, at about 30 µs an array, which is more than a rope's tick or a
small picture takes. This does it once, by Taichi 1.7's internals.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from foldline.sim1.runtime import ti


def bound(kernel: Any, *arguments: Any) -> Callable[[], None]:
    """`kernel` with its arguments: templates, and contiguous arrays that the caller refills in place."""
    primal, runtime = kernel._primal, ti.lang.impl.get_runtime()
    key = primal.ensure_compiled(*arguments)
    instance, program = primal.compiled_kernels[key], runtime.prog
    compiled = program.compile_kernel(program.config(), program.get_device_caps(), instance)
    context = instance.make_launch_context()
    arrays = [(a, p.annotation) for a, p in zip(arguments, primal.arguments, strict=True)]
    arrays = [(array, kind) for array, kind in arrays if isinstance(array, np.ndarray)]
    for slot, (array, kind) in enumerate(arrays):
        if not array.flags.c_contiguous:
            raise ValueError("a kernel cannot be bound to an array that is not contiguous")
        shape = array.shape[: kind.ndim]
        context.set_arg_external_array_with_shape((slot,), array.ctypes.data, array.nbytes, shape, 0)

    def launch(_alive: object = arguments) -> None:
        if ti.lang.impl.get_runtime() is not runtime:
            raise RuntimeError("Taichi has been stopped since this kernel was bound")
        runtime.prog.launch_kernel(compiled, context)

    return launch


@contextmanager
def compiler_options(**options: object) -> Iterator[None]:
    """Kernels that are `bound` meanwhile are compiled with these of `ti.init`'s options."""
    config = ti.lang.impl.current_cfg()
    before = {name: getattr(config, name) for name in options}
    for name, value in options.items():
        setattr(config, name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            setattr(config, name, value)


def in_columns(struct: Any, *shape: int) -> Any:
    """A field with an array for each number in `struct`, padded to stagger the arrays across the cache.

    A loop is vectorised only if it has no branches and reads and writes nothing but such fields, in order.
    """
    padded, members = (*shape[:-1], shape[-1] + 16), {}
    for name, kind in struct.members.items():
        is_scalar = not hasattr(kind, "n")
        members[name] = (
            ti.field(kind, padded) if is_scalar else kind.field(shape=padded, layout=ti.Layout.SOA)
        )
    return ti.StructField(members, {}, name="")
