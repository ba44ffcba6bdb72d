"""One camera's real video of an episode, and the twin's frames of the same rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldline.craft.registration import registered
from foldline.datasets import Video
from foldline.real2sim.replay.masks import Picture, is_blank
from foldline.real2sim.replay.motion import Motion
from foldline.real2sim.replay.views import View
from foldline.sim1.arrays import Floats
from foldline.sim1.clutter_layout import Instant
from foldline.sim1.render import Frame, Look
from foldline.sim1.rigs import Rig
from foldline.sim1.video import Shot, shot


@dataclass(frozen=True, kw_only=True, eq=False)
class Replayed:
    """A view of a replay."""

    episode: str
    rig: Rig
    motion: Motion
    look: Look
    view: View
    video: Video

    @cached_property
    def shot(self) -> Shot:
        """Its camera."""
        return shot(self.view.name, self.view.settings, self.view.size, self.rig)

    def frames(self, rows: Sequence[int]) -> Iterator[Frame]:
        """The twin's."""
        return self.view.draw(self.rig, self.motion, self.look, self.motion.seen(rows, self.view.lag))

    def pairs(self, count: int) -> list["Pair"]:
        """Spread evenly through it, without those whose real frame is blank."""
        rows = np.unique(np.linspace(1, len(self.video) - 1, count).round().astype(int)).tolist()
        drawn = self.frames([row - back for row in rows for back in (1, 0)])
        found = zip(self.motion.seen(rows, self.view.lag), self.video.read(rows), drawn, drawn, strict=False)
        return [
            Pair(replayed=self, instant=instant, real=real, before=before.rgb, frame=frame)
            for instant, real, before, frame in found
            if not is_blank(real)
        ]


@dataclass(frozen=True, kw_only=True, eq=False)
class Pair:
    """One row."""

    replayed: Replayed
    instant: Instant
    real: Picture
    frame: Frame
    before: Picture
    """The twin's picture of the row before."""

    @cached_property
    def aligned(self) -> tuple[Picture, NDArray[np.float32]]:
        """See `registered`."""
        return registered(self.real, self.frame.rgb)

    @cached_property
    def camera_in_world(self) -> Floats:
        """[4, 4]."""
        return self.replayed.shot.camera_in_world(self.replayed.rig.pose(self.instant[0]))

    def project(self, points: Floats) -> NDArray[np.float32]:
        """[..., 3] the column, the row and the depth of world points."""
        return (
            self.replayed.shot.camera.project(self.camera_in_world, points)
            .clip(-9999, 9999)
            .astype(np.float32)
        )
