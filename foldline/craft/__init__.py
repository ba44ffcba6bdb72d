"""Restyling simulated video after real video. torch and diffusers load with `train` or `Restyler`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from foldline.craft.settings import CraftSettings

if TYPE_CHECKING:
    from foldline.craft.small.restyler import Restyler
    from foldline.craft.small.training import train

__all__ = ["CraftSettings", "Restyler", "train"]

_LAZY = {"Restyler": "restyler", "train": "training"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.small.{_LAZY[name]}"), name)
