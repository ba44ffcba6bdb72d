"""A job's scene and physics ranges as the sweep's dials, each with a bound on its cost."""

from collections.abc import Sequence
from functools import partial
from typing import get_args

import numpy as np

from foldline.alignment.stress.ladder import Dial
from foldline.errors import BadInput, unknown_name
from foldline.jobs.job import Job
from foldline.jobs.knobs import knobs
from foldline.jobs.stressing.gauges import UNITS, gauge
from foldline.sim1.devices import Method
from foldline.sim1.mpm.pacing import pace
from foldline.sim1.scene import usual_tabletop
from foldline.sim1.tabletop import Tabletop


def dials(job: Job, only: Sequence[str], slowest: float) -> list[Dial]:
    """Those that `only` names by key or by section, or else all of them.

    A value is affordable if neither solver has over `slowest` times its usual work there.
    """
    movable = [knob for knob in knobs(job) if knob.kind in ("scene", "physics")]
    names = list(dict.fromkeys(name for knob in movable for name in (_section(knob.key), knob.key)))
    for name in only:
        if name not in names:
            raise BadInput(f"--only: {unknown_name('parameter', name, names)}")
    recipe = job.recipe
    usual = usual_tabletop(job.task.shape, recipe.scene, recipe.rope if "rope" in names else recipe.cloth)
    usual = usual.model_copy(update={"own_mesh": job.own_mesh})
    most = slowest * work(usual)

    def affordable(key: str, value: float) -> bool:
        return bool((work(_moved(usual, key, value)) <= most).all())

    return [
        Dial(
            key=knob.key,
            span=knob.span,
            limits=(knob.limits.low, knob.limits.high),
            unit=knob.limits.unit or UNITS[_section(knob.key)].get(knob.key.partition(".")[2], ""),
            scaling=knob.scaling,
            affordable=partial(affordable, knob.key),
            gauge=partial(gauge, knob.key, usual=usual.material),
        )
        for knob in movable
        if knob.span and (not only or {knob.key, _section(knob.key)} & set(only))
    ]


def work(tabletop: Tabletop) -> np.ndarray:
    """For each solver, the vertices times the substeps in a simulated second."""
    body = tabletop.body
    return np.array([body.vertices / pace(body, method).step for method in get_args(Method)])


def _moved(tabletop: Tabletop, key: str, value: float) -> Tabletop:
    fields = {name: getattr(tabletop, name) for name in Tabletop.model_fields}  # A copy would keep its body.
    section, _, name = key.partition(".")
    if section != "scene":
        fields["material"] = tabletop.material.model_copy(update={name: value})
    elif name in fields:
        fields[name] = value
    return Tabletop(**fields)


def _section(key: str) -> str:
    return key.partition(".")[0]
