"""Fields of structs that a CPU can work through eight at a time."""

from typing import Any

from foldline.sim1.runtime import ti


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
