"""Where policies are tried: inside the demonstrations' layouts, outside them, and beyond the recipe's."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, get_args

import numpy as np

from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.parameters import job_parameters, kind_of, with_ranges
from foldline.jobs.runs.plan import plan_attempt
from foldline.parameters import Parameter
from foldline.sim1.tabletop import Tabletop

Region = Literal["inside", "outside", "beyond"]
REGIONS: tuple[Region, ...] = get_args(Region)

_FARTHER = 1.6  # Times as wide as the recipe's ranges
_APART = 2**53 // 2**12  # Between the indices of one list of starts and the next
_MOST_DRAWS = 2000  # For each start that is wanted
_SLACK = 1e-9


def _layouts(job: Job) -> list[Parameter]:
    return [parameter for parameter in job_parameters(job) if kind_of(parameter) == "scene"]


def _layout(tabletop: Tabletop, keys: Sequence[str]) -> list[float]:
    own = vars(tabletop) | {"waviness_deg": np.degrees(np.linalg.norm(tabletop.waves) / np.sqrt(2))}
    return [own[key.removeprefix("scene.")] for key in keys]


@dataclass(frozen=True, kw_only=True, eq=False)
class Starts:
    """Attempts of the target world. Every condition is tried on the same ones."""

    jobs: dict[Region, Job]
    """The world, with each region's layouts."""
    keys: tuple[str, ...]
    shown: np.ndarray
    """[2, keys] the least and the greatest in any demonstration."""

    @classmethod
    def around(cls, demonstrated: Sequence[Tabletop], target: Job, generator: Job) -> Self:
        """`outside` draws from the generator's layouts and the world's, and `beyond` from wider ones."""
        wide, wider = {}, {}
        for own, other in zip(_layouts(target), _layouts(generator), strict=True):
            one_object = own.key in ("scene.width", "scene.length") and not np.ptp(own.span)
            ends = np.array([own.span, own.span if one_object else other.span], float)
            middle, half = (ends.max() + ends.min()) / 2, np.ptp(ends) / 2 * np.array([-1, 1])
            wide[own.key] = (ends.min(), ends.max())
            wider[own.key] = tuple((middle + _FARTHER * half).clip(*own.limits))
        values = np.array([_layout(tabletop, list(wide)) for tabletop in demonstrated])
        if not np.ptp(values, axis=0).max() > _SLACK:
            raise BadInput("Every scene is alike, so no start lies outside. Give [scene] some ranges.")
        return cls(
            jobs={
                "inside": target,
                "outside": with_ranges(target, wide),
                "beyond": with_ranges(target, wider),
            },
            keys=tuple(wide),
            shown=np.array([values.min(axis=0), values.max(axis=0)]),
        )

    def draw(self, region: Region, seed: int, count: int) -> list[int]:
        """The attempts for the policies with this training seed. A longer list begins with a shorter one."""
        first = _APART * (1 + len(REGIONS) * seed + REGIONS.index(region))
        task = (job := self.jobs[region]).task
        fitting = (
            index
            for index in range(first, first + _MOST_DRAWS * count)
            if self.is_inside(tabletop := plan_attempt(job, index).tabletop) == (region == "inside")
            and (
                tabletop.crumple or task.judge_shape(tabletop, tabletop.positions())
            )  # Or it is done already.
        )
        if len(found := list(itertools.islice(fitting, count))) < count:
            raise BadInput(f"Too few starts lie {region} the demonstrations' range. Ask for more of those.")
        return found

    def is_inside(self, tabletop: Tabletop) -> bool:
        """Whether its size, place and turn, and a rope's waviness, all lie within the demonstrations'."""
        values, (low, high) = np.array(_layout(tabletop, self.keys)), self.shown
        return bool(((low - _SLACK <= values) & (values <= high + _SLACK)).all())
