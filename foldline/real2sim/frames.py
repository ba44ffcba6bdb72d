"""Single frames of the reference's fitting episodes, with the rig's joints in each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode, JointMap
from foldline.errors import BadInput
from foldline.real2sim.reference import Reference

_MOST_NAMED = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class Moment:
    """One frame of one episode."""

    episode: Episode
    frame: int
    joints: NDArray[np.float32]
    """[J] in the rig's order and units."""


class Recorded:
    """What set-up may look at. The scoring episodes are kept from it, or they would score their own fit."""

    def __init__(self, reference: Reference, joint_map: JointMap) -> None:
        self.episodes = {episode.name: episode for episode in reference.fitting.episodes}
        self._scoring, self._joint_map = reference.split.scoring, joint_map
        self.sizes = reference.dataset.schema.cameras

    def moment(self, name: str, frame: int, where: str) -> Moment:
        """`where` says who asked, for an error."""
        if name not in self.episodes:
            cause = "is kept for scoring the result" if name in self._scoring else "is not in the reference"
            names = list(self.episodes)
            more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            raise BadInput(
                f"{where}: episode {name} {cause}. Use one of the fitting episodes: "
                f"{', '.join(names[:_MOST_NAMED])}{more}."
            )
        episode = self.episodes[name]
        if not 0 <= frame < len(episode):
            raise BadInput(
                f"{where}: episode {name} has no frame {frame}. Choose one from 0 to {len(episode) - 1}."
            )
        joints = self._joint_map.state.to_rig(episode.state[[frame]])[0]
        if not np.isfinite(joints).all():
            raise BadInput(f"{where}: frame {frame} of episode {name} lacks its joints. Choose another.")
        return Moment(episode=episode, frame=frame, joints=joints)
