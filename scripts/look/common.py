"""What the checks of the look share: the model, the generic look, kept results and intervals."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import stats

from foldline.craft.backend import Painter
from foldline.craft.backends import backend_for
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.restyle.train import train_model
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.render import LookSettings
from foldline.storage import atomic

_FITTED = {"background", "fingers", "finger_openings", "response"}


def painter(recipe: Recipe, folder: Path, threads: int) -> Painter:
    """The model that a run of `recipe` would train. It is kept in `folder`."""
    if not folder.exists():
        began = time.monotonic()
        train_model(recipe, folder, threads=threads)
        print(f"Replayed and trained in {time.monotonic() - began:.0f} s, on {threads} threads")
    print(" ".join((folder / "model.json").read_text().split()), flush=True)
    return backend_for(recipe.craft).load(folder)


def without_pictures(camera: CameraSettings) -> CameraSettings:
    """In the same place, with nothing of the fitted look."""
    fields = camera.model_dump(exclude=_FITTED)
    return CameraSettings.model_validate(
        fields | {"moved": [one | {"background": ""} for one in fields["moved"]]}
    )


def generic(recipe: Recipe) -> Recipe:
    """The same twin in the default look."""
    cameras = {name: without_pictures(camera) for name, camera in (recipe.cameras or {}).items()}
    return recipe.model_copy(update={"look": LookSettings(), "cameras": cameras})


def kept(path: Path, make: Callable[..., dict[str, np.ndarray]], *arguments: object) -> dict[str, np.ndarray]:
    """What `make` gives, unless an earlier call left it at `path`."""
    if not path.exists():
        with atomic.new_file(path) as scratch:
            np.savez(scratch, **make(*arguments))
    return dict(np.load(path))


def with_interval(figure: Callable[..., float], *samples: np.ndarray, places: int = 1) -> str:
    """A 95% interval by the jackknife, over the first axis of each of the independent `samples`."""
    left_out = [
        [figure(*samples[:k], np.delete(own, n, axis=0), *samples[k + 1 :]) for n in range(len(own))]
        for k, own in enumerate(samples)
    ]
    error = np.sqrt(sum((len(values) - 1) * np.var(values) for values in left_out))
    value, reach = figure(*samples), error * stats.t.ppf(0.975, min(map(len, samples)) - 1)
    return f"{value:.{places}f} ({value - reach:.{places}f} to {value + reach:.{places}f})"
