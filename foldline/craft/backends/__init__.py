"""The restyling back ends. A module here that sets `BACKEND` is one, under the module's name."""

from importlib import import_module
from pathlib import Path

from foldline.craft.backend import Backend
from foldline.craft.settings import CraftSettings, backend_names


def backend_for(settings: CraftSettings) -> Backend:
    """The back end that `settings` choose."""
    return _kind(settings.backend)(settings)


def maker_of(model: Path) -> str | None:
    """The name of the back end whose finished model is in this folder."""
    return next((name for name in backend_names() if (model / _kind(name).card).is_file()), None)


def _kind(name: str) -> type[Backend]:
    return import_module(f"{__name__}.{name}").BACKEND
