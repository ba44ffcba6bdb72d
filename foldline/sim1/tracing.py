"""Shortcuts through Taichi 1.7's front end, which traces every kernel in every process, cached or not.

None changes the code that is generated.
"""

import functools
import textwrap
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


@functools.cache
def shorten_tracing(ti: Any) -> None:
    """Patch the `taichi` module, once."""
    # Taichi's own lays out an error message for every expression.
    ti.lang.ast.ast_transformer_utils.ASTTransformerContext.get_pos_info = _place_in_source
    # It also formats the stack for every member of every field, in case that is never placed.
    ti.lang.impl.get_traceback = ti.lang.snode.get_traceback = lambda stacklevel=1: ""
    _read_sources_once(ti.lang.kernel_impl)
    _index_members_on_use(ti.lang.impl, ti.lang.struct)


def _place_in_source(context: Any, node: Any) -> str:
    return f'File "{context.file}", line {node.lineno + context.lineno_offset}:\n'


def _read_sources_once(kernel_impl: Any) -> None:
    """Taichi finds, tokenises and wraps a `ti.func`'s source at every call of it."""
    kernel_impl.getsourcefile = functools.cache(kernel_impl.getsourcefile)
    kernel_impl.getsourcelines = functools.cache(kernel_impl.getsourcelines)
    kernel_impl.textwrap = SimpleNamespace(
        fill=functools.cache(textwrap.fill), dedent=functools.cache(textwrap.dedent)
    )


def _index_members_on_use(impl: Any, struct: Any) -> None:
    """For `field[i].x`, Taichi indexes every member of the field, and makes a class to hold them."""
    subscript = impl.subscript

    @functools.cache
    def element_type(names: tuple[str, ...]) -> Callable[..., Any]:
        def initialise(self: Any, index: Callable[[str], Any]) -> None:
            self._index, self._Struct__methods = index, {}

        entries = functools.cached_property(lambda self: {name: self._index(name) for name in names})
        members = {name: property(functools.partial(_member, name)) for name in names}
        own = {"__init__": initialise, "_Struct__entries": entries}
        return type("Element", (struct._IntermediateStruct,), own | members)

    def index(builder: Any, value: Any, *indices: Any, **options: Any) -> Any:
        # An index that is a vector is copied to a variable, which must happen here and not at its use.
        scalars = (type(i) is int or (type(i) is impl.Expr and not i.is_tensor()) for i in indices)
        if type(value) is not struct.StructField or value.struct_methods or not all(scalars):
            return subscript(builder, value, *indices, **options)
        fields = value.field_dict
        return element_type(tuple(fields))(lambda name: index(builder, fields[name], *indices))

    impl.subscript = index


def _member(name: str, element: Any) -> Any:
    return element._index(name)
