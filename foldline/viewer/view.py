"""The page of `foldline view`: a scene, with a timeline, videos and joint plots beside it."""

import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import viser

from foldline.errors import BadInput
from foldline.jobs.recipes.reader import build_recipe, read_recipe
from foldline.jobs.runs.access import open_run
from foldline.jobs.runs.run import Run
from foldline.real2sim.replay.record import RECORD
from foldline.storage.files import read_json
from foldline.viewer.recipe import Placing, RecipeSource
from foldline.viewer.scene import SceneView
from foldline.viewer.server import Page, Paragraphs
from foldline.viewer.sources import Clip, ReplaySource, RunSource, Source

MOST_LISTED = 5000
"""Episodes in the list at once. Previous and Next go on beyond them."""

_ALL = "all"
_FRAME = 1 / 30  # s
_WIDEST = 480  # Pixels
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c00", "#555555")


def open_source(source: str) -> Source:
    """A run, a replay, a recipe, or what `teleop` recorded."""
    path = Path(source).expanduser()
    if path.is_file():
        return RecipeSource(read_recipe(path))
    if (path / RECORD).is_file():
        return ReplaySource(path)
    if run := open_run(source, ("attempts", "episodes")):
        return RunSource(run, run.recipe())
    for folder in (path, Path(f"{path.resolve()}.teleop")):
        if (record := folder / "teleop.json").is_file():
            return RunSource(Run(folder), build_recipe(read_json(record).get("recipe", {}), [], str(record)))
    found = "this is not a run, a replay or a recipe" if path.exists() else "there is no such file or folder"
    raise BadInput(f"{source}: {found}. Give a recipe, or the --out of `generate` or `replay`.")


class Viewer:
    """`run` serves it until it is interrupted."""

    def __init__(self, page: Page, source: Source, path: Path) -> None:
        self._page, self._source, self._scene, gui = page, source, SceneView(page), page.gui
        counts = Counter(source.verdicts.values())
        self._filters = {f"{_ALL} ({counts.total()})": _ALL} | {
            f"{v} ({n})": v for v, n in counts.most_common()
        }
        self._filter = gui.add_dropdown("Verdict", list(self._filters), visible=any(counts))
        self._names = list(source.verdicts)
        self._episode = gui.add_dropdown("Episode", self._names[:MOST_LISTED])
        steps = gui.add_button_group("Go to", ("Previous", "Next"))
        self._said = Paragraphs(page)
        self._playing = gui.add_checkbox("Play", False)
        self._row = gui.add_slider("Frame", 0, 1, 1, 0, marks=())
        self._placing = Placing(page, source, path, self._moved) if isinstance(source, RecipeSource) else None
        tabs = gui.add_tab_group()
        self._videos, self._plots = tabs.add_tab("Cameras"), tabs.add_tab("Joints")
        self._images: dict[str, viser.GuiImageHandle] = {}
        self._charts: list[viser.GuiUplotHandle] = []
        self._filter.on_update(page.queued(self._filtered))
        self._episode.on_update(page.queued(self._load))
        steps.on_click(page.queued(lambda: self._step(1 if steps.value == "Next" else -1)))
        self._row.on_update(page.queued(lambda: setattr(self._playing, "value", False)))
        self._playing.on_update(page.queued(self._start_clock))
        self._clip: Clip | None = None
        self._stale, self._began = False, 0.0
        self._load()

    def run(self) -> None:
        """Frames are left out if they cannot be shown in time."""
        self._show()
        while True:
            asked = self._page.handle_events(_FRAME if self._playing.value else 0.5)
            if self._clip and self._playing.value:
                times = self._clip.time
                now = (time.monotonic() - self._began) % (times[-1] + 1)
                self._row.value = int(min(times.searchsorted(now), len(times) - 1))
            if asked or self._playing.value:
                self._show()

    def _start_clock(self) -> None:
        self._began = time.monotonic() - (self._clip.time[self._row.value] if self._clip else 0)

    def _filtered(self) -> None:
        wanted = self._filters[self._filter.value]
        self._names = [name for name, verdict in self._source.verdicts.items() if wanted in (_ALL, verdict)]
        self._go_to(0)

    def _step(self, by: int) -> None:
        self._go_to((self._names.index(self._episode.value) + by) % len(self._names))

    def _go_to(self, number: int) -> None:
        self._episode.options = self._names[number - number % MOST_LISTED :][:MOST_LISTED]
        self._episode.value = self._names[number]
        self._load()

    def _moved(self) -> None:
        self._stale = True

    def _load(self) -> None:
        for handle in (*self._images.values(), *self._charts):
            handle.remove()
        self._images, self._charts, self._clip = {}, [], None
        try:
            self._clip = clip = self._source.clip(self._episode.value)
        except (BadInput, OSError) as error:
            self._said.set(str(error))
            self._page.scene.remove_by_name("/setting")
            return
        self._said.set(*clip.remarks)
        self._scene.load(clip.setting)
        self._row.max, self._row.value = max(len(clip.time) - 1, 1), 0
        self._start_clock()
        with self._plots:
            self._charts = [self._chart(clip, arm) for arm in range(len(clip.setting.rig.arms))]

    def _chart(self, clip: Clip, arm: int) -> viser.GuiUplotHandle:
        """Actions are dashed."""
        rig = clip.setting.rig
        columns = np.split(np.arange(len(rig.joints)), len(rig.arms))[arm]
        units = np.where(np.isin(columns, rig.grippers), 100, 180 / np.pi)
        names = [rig.joints[column].partition("_")[2] for column in columns]
        lines = [
            {"label": name, "stroke": _COLOURS[k % len(_COLOURS)], "width": 1.5}
            for k, name in enumerate(names)
        ]
        values = [*(clip.state[:, columns] * units).T]
        if clip.action is not None:
            lines += [
                {**line, "label": f"{line['label']} sent", "dash": (4, 4), "width": 1} for line in lines
            ]
            values += [*(clip.action[:, columns] * units).T]
        return self._page.gui.add_uplot(
            tuple(np.asarray(each, np.float64) for each in (clip.time, *values)),
            ({"label": "s"}, *lines),
            title=f"{rig.arms[arm].capitalize()}: degrees, and % open",
            scales={"x": {"time": False}},
            aspect=1.6,
        )

    def _show(self) -> None:
        if self._stale:
            self._clip, self._stale = self._source.clip(self._episode.value), False
        if not (clip := self._clip):
            return
        row, pictures, real = min(self._row.value, len(clip.time) - 1), {}, {}
        try:
            pictures, real = dict(clip.pictures(row)), dict(clip.real(row))
        except (BadInput, OSError) as error:
            self._said.set(*clip.remarks, str(error))
        self._scene.show(
            clip.setting, clip.state[row], None if clip.vertices is None else clip.vertices[row], real
        )
        if self._placing:
            self._placing.follow(clip.setting, clip.state[row].astype(np.float64))
        for caption, whole in pictures.items():
            scale = min(_WIDEST / whole.shape[1], 1)
            picture = cv2.resize(whole, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            if caption in self._images:
                self._images[caption].image = picture
            else:
                with self._videos:
                    self._images[caption] = self._page.gui.add_image(picture, label=caption, format="jpeg")
