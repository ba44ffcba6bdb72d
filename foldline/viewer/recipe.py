"""A recipe in the viewer: its scene over the reference's video, and the panel that moves things in it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from foldline.datasets.cameras import feature_key
from foldline.errors import BadInput
from foldline.jobs.placing import OBJECT, movable, moved_values, save_moved
from foldline.jobs.preview.sheets import middle_plan, outlined
from foldline.jobs.recipes.keys import with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.reference import Reference
from foldline.sim1.arrays import Floats
from foldline.sim1.clutter_layout import Instant
from foldline.sim1.rigs import Rig
from foldline.sim1.video import stills
from foldline.viewer.gizmo import Gizmo
from foldline.viewer.scene import Picture, Setting, place
from foldline.viewer.server import Page, Paragraphs
from foldline.viewer.sources import Clip, shots_of

_START, _NOTHING = "start", "nothing"
_IN_VIEW = 0.6  # m from the origin


class RecipeSource:
    """The object in the middle of its ranges, and the arms as each fitting episode has them.

    The scoring episodes are left out, since a recipe that is placed by eye is fitted to what was seen.
    """

    def __init__(self, recipe: Recipe) -> None:
        reference = Reference.named_by(recipe.reference)
        self.job, self._notes = resolve(
            with_values(recipe, {"craft.backend": "none"}), reference, learn=False
        )
        self.rig = Rig(self.job.recipe.rig, self.job.recipe.setup)
        self._columns = self.job.joint_map(self.rig, reference.dataset.schema if reference else None)
        self._episodes = (
            {one.name: one for one in reference.fitting.episodes if len(one)} if reference else {}
        )
        self.verdicts = dict.fromkeys(self._episodes or [_START], "")
        self.values: dict[str, Any] = {}
        """The keys that have been moved."""
        self.opacity = 0.5
        """Of the real frames."""

    def clip(self, name: str) -> Clip:
        """As `values` now have it."""
        recipe = with_values(self.job.recipe, self.values)
        rig, plan = Rig(recipe.rig, recipe.setup), middle_plan(replace(self.job, recipe=recipe))
        look, vertices = plan.look.model_copy(update={"clutter": ()}), plan.tabletop.positions()
        setting = Setting(rig=rig, tabletop=plan.tabletop, look=look, shots=shots_of(recipe.cameras, rig))
        episode = self._columns.to_rig(self._episodes[name]) if self._episodes else None
        state = np.where(np.isfinite(episode.state), episode.state, rig.start) if episode else rig.start[None]
        videos = {n: v for n in setting.shots if episode and (v := episode.videos.get(feature_key(n)))}
        time = np.nan_to_num(episode.time) if episode else np.zeros(1)
        asked: list[Instant] = []

        def instants() -> Iterator[Instant]:
            while True:
                yield asked.pop()

        drawn = stills(rig, plan.tabletop, look, instants(), setting.shots)

        @lru_cache(maxsize=1)  # They are shown twice: in the overlay, and in the scene.
        def real(row: int) -> dict[str, Picture]:
            """A camera's pictures are late, so a later one shows this row."""
            late = {name: np.mean(recipe.sensors.of_camera(name).latency or 0) for name in videos}
            rows = {name: int(np.abs(time - time[row] - late[name]).argmin()) for name in videos}
            return {name: video.read([rows[name]])[0] for name, video in videos.items()}

        def pictures(row: int) -> dict[str, Picture]:
            asked.append((state[row], vertices))
            frames, found = next(drawn) if setting.shots else {}, dict(real(row))
            for name, frame in frames.items():
                if name in found:
                    seen = cv2.resize(found[name], frame.rgb.shape[1::-1], interpolation=cv2.INTER_AREA)
                    blend = (self.opacity * seen + (1 - self.opacity) * frame.rgb).astype(np.uint8)
                    found[name] = outlined(blend, frame.mask, 1 + blend.shape[1] // 400)
            return {name: found.get(name, frame.rgb) for name, frame in frames.items()}

        return Clip(
            setting=setting,
            time=time,
            state=state,
            action=episode.action if episode else None,
            vertices=np.broadcast_to(vertices, (len(state), *vertices.shape)),
            remarks=(
                "The real frames are laid over the simulated ones, whose outlines are drawn." * bool(videos),
                "The object lies in the middle of the recipe's ranges, and is not simulated.",
                *self._notes,
            ),
            pictures=pictures,
            real=real,
        )


class Placing:
    """One thing is moved at a time."""

    def __init__(self, page: Page, source: RecipeSource, path: Path, changed: Callable[[], None]) -> None:
        self._page, self._source, self._path, self._changed = page, source, path, changed
        self._places = movable(source.job.recipe, source.rig)
        self._poses = {section: (at, Rotation.identity()) for section, at in self._places.items()}
        self._gizmo: Gizmo | None = None
        self._frame = page.scene.add_frame("/placing", show_axes=False)
        self._sections = {_label(section): section for section in self._places}
        with page.gui.add_folder("Place"):
            self._choice = page.gui.add_dropdown("Move", [_NOTHING, *self._sections])
            self._fields = page.gui.add_folder(None)
            opacity = page.gui.add_slider(
                "Real frame", 0.0, 1.0, 0.05, source.opacity, visible=_START not in source.verdicts
            )
            self._name = page.gui.add_text("New recipe", f"{path.stem}-moved.toml")
            page.button("Save", self._save)
            self._said = Paragraphs(page)
        self._choice.on_update(page.queued(self._choose))
        opacity.on_update(page.queued(lambda: setattr(source, "opacity", opacity.value)))

    def follow(self, setting: Setting, joints: Floats) -> None:
        """A wrist camera's gizmo goes with its mount."""
        shot = setting.shots.get(self._sections.get(self._choice.value, "").removeprefix("cameras."))
        place(
            self._frame,
            setting.rig.pose(joints).camera_in_world[shot.mount] if shot and shot.mount else np.eye(4),
        )

    def _choose(self) -> None:
        if self._gizmo:
            self._gizmo.remove()
        self._gizmo = None
        if section := self._sections.get(self._choice.value):
            with self._fields:
                self._gizmo = Gizmo(
                    self._page,
                    "/placing/gizmo",
                    "Camera" if section.startswith("cameras.") else self._choice.value.capitalize(),
                    lambda at, turn: self._move(section, at, turn),
                    level=not section.startswith("cameras."),
                )
            self._gizmo.set(*self._poses[section])
            # A fixed camera stands beyond the first view.
            if (far := np.linalg.norm(at := self._poses[section][0])) > _IN_VIEW:
                for client in self._page.server.get_clients().values():
                    client.camera.position = at / 2 + far * np.array([0.3, -1.3, 0.5])
                    client.camera.look_at = at / 2

    def _move(self, section: str, at: Floats, turn: Rotation) -> None:
        source = self._source
        if not section.startswith("cameras."):
            at = at * (1, 1, section != OBJECT)
            turn = Rotation.from_euler("z", turn.as_euler("xyz")[2])
        try:
            values = source.values | moved_values(source.job.recipe, source.rig, section, at, turn)
            recipe = with_values(source.job.recipe, values)
            movable(recipe, Rig(recipe.rig, recipe.setup))
        except BadInput as error:
            self._said.set(f"It was put back. {str(error).removeprefix('The fit: ')}")
        else:
            source.values, self._poses[section] = values, (at, turn)
            self._said.set("Not saved yet.")
            self._changed()
        if self._gizmo:
            self._gizmo.set(*self._poses[section])

    def _save(self) -> None:
        try:
            if not self._source.values:
                raise BadInput("Nothing has been moved.")
            path = save_moved(self._path, self._source.job.recipe, self._source.values, self._name.value)
        except (BadInput, OSError) as error:
            self._said.set(str(error))
        else:
            self._said.set(
                f"Saved {path}. `foldline preview` shows it, and `init --from` holds what was moved."
            )


def _label(section: str) -> str:
    kind, _, name = section.partition(".")
    return (
        "object" if section == OBJECT else f"camera {name}" if kind == "cameras" else name.replace("_", " ")
    )
