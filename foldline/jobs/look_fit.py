"""Fitting a twin's look, and putting it in the recipe's keys."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldline.datasets.episode import spaced_episodes
from foldline.jobs.job import Job
from foldline.jobs.recipes.keys import flattened, with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.replaying.replayer import Replayer
from foldline.jobs.twin_fit import Fitted
from foldline.real2sim.look.back import fit_back
from foldline.real2sim.look.light import fit_light
from foldline.real2sim.look.pairs import Pair, Replayed
from foldline.real2sim.look.response import ARMS, colours, fit_response, fit_shutter
from foldline.real2sim.look.rope import match_rope, shared_colours
from foldline.real2sim.reference import Reference
from foldline.real2sim.twin.pictures import hex_colour, save_picture
from foldline.reporter import Reporter
from foldline.sim1.arrays import Floats
from foldline.sim1.render.palettes import rgb
from foldline.sim1.render.photos import read_photo
from foldline.sim1.render.response import Response

RANDOMISED_SHARE = 0.2

_EPISODES, _FRAMES = 4, 40  # The frames are each camera's, over all the episodes.
_ROUNDS = 2  # Of matching a rope, whose shading changes with its thickness
_UNLIT = {"light_strength": 0.0, "ambient": 1.0, "occlusion": 0.0}
# The pictures have the room's light in them. With no shadow to go by, what is added is faint and overhead.
_USUAL_LIGHT = {
    "light_strength": (0.25, 0.35),
    "ambient": (0.68, 0.76),
    "light_elevation_deg": (60, 85),
    "light_softness_deg": (15, 30),
}


def add_look(
    fitted: Fitted, job: Job, reference: Reference, held: Mapping[str, Any], folder: Path, reporter: Reporter
) -> None:
    """Adds the light, each camera's response and shutter, and the cloth's back, from replays in the twin."""
    fitted.values |= {f"look.{key}": value for key, value in _USUAL_LIGHT.items()}
    fitted.values |= {"look.light_warmth": (0, 0), "look.table_gloss": (0, 0), "look.sheen": (0.1, 0.3)}
    episodes = [e for e in reference.fitting.episodes if (fit := fitted.twin.fit_of(e)) and not fit.material]
    episodes = [e for e in episodes if e.name in fitted.motions] or episodes
    episodes = list(spaced_episodes(replace(reference.fitting, episodes=episodes), _EPISODES))

    def so_far() -> Recipe:
        return with_values(job.recipe, fitted.values | dict(held))

    recipe = so_far()
    first = Replayer.of(recipe.reference.path, reference.dataset, recipe)[0]

    def views() -> list[Replayed]:
        replayer = replace(first, recipe=so_far())  # Its cameras and photos stay the same meanwhile.
        found = [view for e in episodes for view in replayer.views(e, folder, fitted.motions.get(e.name))]
        fitted.motions |= {view.episode: view.motion for view in found}
        return found

    def pairs(some: Sequence[Replayed], **look: float) -> list[Pair]:
        count = max(_FRAMES // max(len(episodes), 1), 2)
        return [
            p for view in some for p in replace(view, look=view.look.model_copy(update=look)).pairs(count)
        ]

    with reporter.stage("fit look") as progress:
        progress(0, 3)
        _repaint_ropes(fitted, folder, shared_colours)
        _add_light(fitted, pairs(views(), **_UNLIT))
        progress(1, 3)
        _match_links(fitted, pairs([view for view in views() if view.shot.mount is None]))
        for _ in range(_ROUNDS * ("rope.diameter" in fitted.values)):
            _match_rope(fitted, pairs(views()), "rope.diameter" in held, folder)
        progress(2, 3)
        shown = pairs([_without_response(view) for view in views()])
        for name in sorted({pair.replayed.view.name for pair in shown}):
            own = [pair for pair in shown if pair.replayed.view.name == name]
            fitted.values |= flattened(fit_response(own), f"cameras.{name}.response")
            if share := fit_shutter(own):
                shutter = min(share / reference.dataset.schema.fps, 0.2)
                fitted.values[f"sensors.cameras.{name}.shutter"] = round(0.5 * shutter, 4), round(shutter, 4)
        _add_back(fitted, shown, folder)
        progress(3, 3)
    # The render leaves so little to be settled that one step of diffusion does.
    fitted.values |= {"look.randomised_share": RANDOMISED_SHARE, "craft.sampling_steps": 1}


def _without_response(view: Replayed) -> Replayed:
    settings = view.view.settings
    bare = settings.model_copy(update={"response": Response()})
    return replace(view, view=replace(view.view, settings=bare))


def _add_light(fitted: Fitted, pairs: Sequence[Pair]) -> None:
    if not (light := fit_light(pairs)):
        fitted.remarks["look"] += " No shadow shows where the light is, so it is soft and overhead."
        return
    around = {
        "light_azimuth_deg": (light.azimuth_deg, 10, -360, 360),
        "light_elevation_deg": (light.elevation_deg, 4, 20, 90),
        "light_softness_deg": (light.softness_deg, 0.2 * light.softness_deg, 1, 45),
        "light_strength": (light.strength, 0.04, 0, 2),
        "ambient": (light.ambient, 0.02, 0, 2),
        "occlusion": (light.occlusion, 0.1, 0, 1),
    }
    for key, (value, spread, least, most) in around.items():
        ends = np.clip([value - spread, value + spread], least, most)
        fitted.values[f"look.{key}"] = tuple(ends.round(0 if key.endswith("_deg") else 2).tolist())
    fitted.remarks["look"] += (
        f" The light explains {light.explained:.0%} of the changes in the table's brightness."
    )


def _match_links(fitted: Fitted, pairs: Sequence[Pair]) -> None:
    """Their colours were read with their shading in them, and the renderer adds its own."""
    if found := colours(pairs, ARMS):
        ours, real = (
            np.quantile(each, np.linspace(0.5, 0.9, 5), axis=0).mean(axis=0) + 5 for each in found[:2]
        )
        fitted.values["look.link_colours"] = {
            link: hex_colour(np.minimum(255 * np.array([rgb(text)]) * (real / ours).clip(0.6, 1.6), 255))
            for link, text in fitted.values["look.link_colours"].items()
        }


def _match_rope(fitted: Fitted, pairs: Sequence[Pair], measured: bool, folder: Path) -> None:
    if not (match := match_rope(pairs, measured)):
        return
    if not np.isclose(match.diameter, 1):
        diameters = np.multiply(fitted.values["rope.diameter"], match.diameter)
        fitted.values["rope.diameter"] = tuple(diameters.round(4).tolist())
        fitted.motions.clear()
    _repaint_ropes(fitted, folder, lambda textures: textures * match.colour)


def _repaint_ropes(fitted: Fitted, folder: Path, change: Callable[[Floats], Floats]) -> None:
    ropes = [one for one in fitted.twin.episodes if one.tabletop and one.tabletop.shape == "rope"]
    if names := [one.texture for one in ropes if one.texture]:
        changed = change(np.array([read_photo(folder / name).pixels() for name in names], float))
        for name, texture in zip(names, changed.clip(0, 255).round().astype(np.uint8), strict=True):
            save_picture(texture, folder, name)


def _add_back(fitted: Fitted, pairs: Sequence[Pair], folder: Path) -> None:
    if not (fronts := fitted.values.get("look.fabric_photos")) or "rope.diameter" in fitted.values:
        return
    if (back := fit_back(pairs, read_photo(Path(fronts[0])).pixels())) is None:
        fitted.remarks["look"] += " No fixed camera shows the cloth's back to differ from its front."
    else:
        fitted.values["look.back_photos"] = [str(folder / save_picture(back, folder, "textures/back.jpg"))]
