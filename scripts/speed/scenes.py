"""The towel fold and the rope drag, and whether a simulator's result holds."""

from dataclasses import dataclass, replace

import numpy as np

from foldline.sim1.motion.path import ease
from foldline.sim1.objects.measures import layer_heights
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.triangles import count_crossings
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks.fold_towel import judge_shape
from scripts.physics.folding import CREASE, SIDE, arc
from scripts.speed.work import TICK, Work

MOST_STRETCH = 0.15
GAPS = (0.001, 0.0065)  # m


@dataclass(frozen=True, kw_only=True)
class Quality:
    """`fault` is empty if the result holds."""

    fault: str
    stretch: float = np.nan
    """The largest strain of any edge at any time."""
    gap: float = np.nan
    """m: the median between a fold's layers, away from its crease."""
    crossings: int = 0


def towel_fold(vertices: int = 25, seconds: float = 2.0) -> Work:
    """The fold of docs/results.md: by two corners, and then left for half as long."""
    towel, held = Tabletop(width=SIDE, length=SIDE, vertices=vertices), np.array([0, vertices - 1])
    x, shares = towel.positions(), ease(np.linspace(0, 1, round(seconds / TICK) + 1))
    path = np.array([x[held] + arc(share) for share in shares])
    return Work(x=x, faces=towel.mesh.faces, held=held, path=path, free_ticks=len(shares) // 2)


def to_and_fro(times: int) -> Work:
    """A 17x17 towel is folded and unfolded, again and again."""
    once = towel_fold(17)
    there_and_back = np.concatenate([once.path[1:], once.path[-2::-1]])
    return replace(once, path=np.concatenate([once.path[:1], *[there_and_back] * times]), free_ticks=0)


def rope_drag() -> Work:
    """One end of a 1 m rope of 40 segments is lifted, taken round over the rope's middle, and dropped."""
    x, shares = np.linspace((0, 0, 0.004), (1, 0, 0.004), 41), ease(np.linspace(0, 1, 151))
    turn = 1.25 * np.pi * shares
    path = np.column_stack(
        [0.3 * (1 - np.cos(turn)), 0.3 * np.sin(turn), 0.004 + 0.15 * np.sin(0.9 * np.pi * shares)]
    )
    return Work(x=x, faces=np.zeros((0, 3), int), held=np.array([0]), path=path[:, None], free_ticks=50)


def quality(work: Work, frames: np.ndarray) -> Quality:
    """Judge the vertices after each tick."""
    if not np.isfinite(frames).all():
        return Quality(fault="blew up")
    mesh = ClothMesh(rest=work.x[:, :2], faces=work.faces) if len(work.faces) else None
    a, b = mesh.edges.T if mesh else (slice(1, None), slice(-1))
    lengths = np.linalg.norm(frames[:, a] - frames[:, b], axis=2)
    found = {"stretch": float((lengths / np.linalg.norm(work.x[a] - work.x[b], axis=1)).max() - 1)}
    end, carried = frames[-1].astype(float), frames[: len(work.path) - 1, work.held]
    faults = {
        "stretched": found["stretch"] > MOST_STRETCH,
        "slipped from the grasp": np.linalg.norm(carried - work.path[1:], axis=2).max() > 0.02,
        "sank into the table": frames[:, :, 2].min() < -0.002,
        "did not settle": np.linalg.norm(end - frames[-2], axis=1).mean() > 0.01 * TICK,
    }
    if mesh and found["stretch"] < 1:  # A cloth that has exploded would take gigabytes to measure.
        beyond = (end[mesh.faces, 1] > end[:, 1].min() + CREASE).any(axis=1)
        gaps = np.diff(layer_heights(ClothMesh(rest=mesh.rest, faces=mesh.faces[beyond]), end))
        found["gap"] = float(np.nanmedian(gaps)) if np.isfinite(gaps).any() else np.nan
        found["crossings"] = max(count_crossings(x.astype(float), mesh.faces) for x in frames[::-10])
        towel = Tabletop(width=SIDE, length=SIDE, vertices=round(len(end) ** 0.5))
        faults |= {
            "not a fold": judge_shape(towel, end) is not None,
            "crossed itself": found["crossings"] > 0,
            "layers merged or stood apart": not GAPS[0] <= found["gap"] <= GAPS[1],
        }
    return Quality(fault=", ".join(fault for fault, applies in faults.items() if applies), **found)
