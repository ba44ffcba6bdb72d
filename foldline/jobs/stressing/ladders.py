"""The values at which the sweep tries a job's scene and physics parameters, within a bound on cost."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from foldline.alignment.stress.ladder import Ladder, ladders
from foldline.errors import BadInput, unknown_name
from foldline.jobs.job import Job
from foldline.jobs.parameters import job_parameters, kind_of
from foldline.jobs.stressing.lab_instructions import UNITS, setup_instruction
from foldline.sim1.mpm.time_step import choose_time_step
from foldline.sim1.scene import usual_tabletop
from foldline.sim1.tabletop import Tabletop


def ladders_of(job: Job, only: Sequence[str], slowest: float) -> list[Ladder]:
    """For the parameters that `only` names by key or by section, or else all of them.

    A value is affordable if neither solver has over `slowest` times its usual work there.
    """
    movable = [parameter for parameter in job_parameters(job) if kind_of(parameter) in ("scene", "physics")]
    names = list(
        dict.fromkeys(name for parameter in movable for name in (_section(parameter.key), parameter.key))
    )
    for name in only:
        if name not in names:
            raise BadInput(f"--only: {unknown_name('parameter', name, names)}")
    recipe = job.recipe
    usual = usual_tabletop(job.task.shape, recipe.scene, recipe.rope if "rope" in names else recipe.cloth)
    usual = usual.model_copy(update={"own_mesh": job.own_mesh})
    most = slowest * work(usual)

    def affordable(key: str, value: float) -> bool:
        return work(_moved(usual, key, value)) <= most

    found = []
    for parameter in movable:
        section, _, name = parameter.key.partition(".")
        if parameter.enabled and (not only or {parameter.key, section} & set(only)):
            found += ladders(
                replace(parameter, unit=parameter.unit or UNITS[section].get(name, "")),
                affordable=partial(affordable, parameter.key),
                gauge=partial(setup_instruction, parameter.key, usual=usual.material),
            )
    return found


def work(tabletop: Tabletop) -> float:
    """The vertices times the substeps in a simulated second."""
    return tabletop.body.vertices / choose_time_step(tabletop.body).step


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
