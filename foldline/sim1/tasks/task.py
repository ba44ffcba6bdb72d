"""What a task consists of, and the failures that all tasks share."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.motion.situation import Demonstrator
from foldline.sim1.objects.cuts import STYLES, Garment, Kind
from foldline.sim1.objects.landmarks import kind_of
from foldline.sim1.objects.measures import stretch
from foldline.sim1.objects.settings import USUAL_VERTICES
from foldline.sim1.rollout import Rollout
from foldline.sim1.tabletop import MeshRecord, Shape, Tabletop

MOST_STRETCH = 0.3
_BELOW_TABLE = -0.01  # m
_UNMOVED = 0.01  # m
_CHILDS: dict[str, Kind] = {"t_shirt": "top", "shorts": "bottoms"}
_NOUNS = {"top": "a top", "bottoms": "trousers or shorts", "tube": "a skirt or a tube", None: "a sheet"}

REASONS = {
    "out_of_reach": "a hand could not get to its path",
    "joint_limit": "a joint's limit kept a hand from its path",
    "seam_jump": "a hand's path jumped",
    "too_fast": "a joint was sent faster than it can go",
    "hit_arm": "the arms ran into each other",
    "hit_table": "an arm ran into the table",
    "hit_prop": "a finger ran into a prop",
    "unstable": "the solver blew up, or the object tangled beyond what it can track",
    "off_table": "the object fell from the table or hangs over its edge",
    "already_done": "the object had the goal's shape before it was touched, as a stiff cable may",
    "still_held": "a hand never let go",
    "untouched": "the object was never moved",
    "missed_grasp": "a hand never took hold of the object",
    "crossed": "the object passed through itself",
    "overstretched": f"the object was stretched by more than {MOST_STRETCH:.0%}",
    "slipped": "the object was pulled out of a hand, and missed the goal",
    "crumpled": "the cloth lies in a heap",
    "not_folded": "too little of the cloth lies in layers",
    "misaligned": "the corners do not meet",
    "sleeves_out": "a sleeve sticks out",
    "not_flat": "the cloth covers too little of the table",
    "not_straight": "the rope is still bent",
    "wrong_side": "the rope does not lie on the right side of each peg",
    "wrong_shape": "the object does not end in the shape that the demonstrations do",
    "wrong_place": "the object does not end where the demonstrations leave it",
    "crashed": "the worker died or raised an error on every try",
}
"""Why an attempt is rejected. A user's task may give reasons of its own."""


@dataclass(frozen=True, kw_only=True)
class Shown:
    """What a demonstration's hands say of its object. A size that they do not give follows from the rest."""

    grasps: tuple[tuple[float, float], tuple[float, float]] = ((0, 0), (1, 0))
    """Where each hand first takes it, in shares of its width and length."""
    width: float | None = None
    length: float | None = None


@dataclass(frozen=True, kw_only=True)
class OneHanded:
    """The object that a script can manage with one hand, which a recipe gets for what it leaves out."""

    size: tuple[float, float]
    """In place of `Task.size`."""
    bending: tuple[float, float]
    """N m, in place of the default material's."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A goal, a way to reach it, and a test of having reached it."""

    shape: Shape
    instructions: tuple[str, ...]
    script: Demonstrator | None = None
    """Without one, the motion comes from demonstrations."""
    judge_shape: Callable[[Tabletop, Floats], str | None]
    """Why settled vertices [V, 3] are not the goal, or None if they are."""
    size: tuple[float, float] = (1.0, 1.0)
    """The object's usual width and length, over the side of the rig's usual towel."""
    vertices: int = USUAL_VERTICES
    """What `cloth.vertices` is where a recipe leaves it out."""
    arrange: Callable[[Tabletop, np.random.Generator], Tabletop] = lambda tabletop, rng: tabletop
    """Adds to a drawn tabletop what the task needs, such as props."""
    locate: Callable[[Floats], Shown] | None = None
    """What the hands' places [T, arms, 3], from first grasp to release, show. Demonstrations need it,
    unless a twin was fitted to them."""
    script_arms: int = 1
    """The fewest arms with which `script` can do it."""
    one_handed: OneHanded | None = None
    demonstrations: tuple[str, ...] = ()
    """The signatures of the only episodes that may give it motion, if it was taken from episodes."""
    garments_only: bool = False
    """Whether it needs the landmarks of its `kind` of garment, so that another kind is refused."""

    @property
    def kind(self) -> Kind | None:
        """What garment its shape is, if any."""
        if self.shape in STYLES:
            return STYLES[self.shape].kind
        return _CHILDS.get(self.shape)

    def check_object(self, garment: Garment | None, mesh: MeshRecord | None) -> None:
        """Refuse a recipe's garment or mesh, if it is of a kind that the task cannot work on."""
        kind = STYLES[garment].kind if garment else kind_of(mesh.mesh(*mesh.size).landmarks if mesh else ())
        if self.garments_only and kind and kind != self.kind:
            key, remedy = ("scene.garment", "garment") if garment else ("cloth.mesh", "file, cloth.piece")
            raise BadInput(
                f"{key} is {_NOUNS[kind]}, and the task needs {_NOUNS[self.kind]}. "
                f"Choose another {remedy}, a task file, or a task from demonstrations."
            )

    def judge(self, tabletop: Tabletop, rollout: Rollout, hands: Collection[int] | None = None) -> str | None:
        """The first reason that applies to what became of the object, or None for a success.

        `hands` must each have taken hold, and by default all must. At least one always must.
        """
        if rollout.stopped not in ("", "fell", "left"):
            return "unstable"
        if rollout.stopped or rollout.settled[:, 2].min() < _BELOW_TABLE:
            return "off_table"
        if self._reason(tabletop, rollout.vertices[0]) is None:
            return "already_done"
        if rollout.crossings:
            return "crossed"
        if rollout.still_holding:
            return "still_held"
        if not rollout.holding.any() and np.abs(rollout.settled - rollout.vertices[0]).max() < _UNMOVED:
            return "untouched"
        took = np.asarray(rollout.holding.any(axis=0))
        if not (took.any() and (took if hands is None else took[list(hands)]).all()):
            return "missed_grasp"
        if stretch(tabletop.body, rollout.vertices) > MOST_STRETCH:
            return "overstretched"
        reason = self._reason(tabletop, rollout.settled)
        return "slipped" if reason and rollout.slipped else reason

    def _reason(self, tabletop: Tabletop, vertices: NDArray[np.floating]) -> str | None:
        reason = self.judge_shape(tabletop, vertices.astype(np.float64))
        if reason is not None and not (isinstance(reason, str) and reason):
            raise BadInput(
                f"A task's judge_shape must give None for a success or else a word, not {reason!r}."
            )
        return reason
