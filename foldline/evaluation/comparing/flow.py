"""From a recipe to the success of policies that were trained on its data."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from foldline.errors import BadInput, unknown_name
from foldline.evaluation.comparing import worker
from foldline.evaluation.comparing.conditions import (
    COMPARISONS,
    DEMONSTRATIONS,
    OPERATOR,
    smaller,
)
from foldline.evaluation.comparing.figures import figures
from foldline.evaluation.comparing.folder import EvaluationFolder
from foldline.evaluation.comparing.keypoints import train_keypoint_policies
from foldline.evaluation.comparing.pictures import train_image_policies
from foldline.evaluation.comparing.plot import save_plot
from foldline.evaluation.comparing.record import Evaluation, Protocol
from foldline.evaluation.comparing.work import Work
from foldline.evaluation.comparing.world import filmed_ranges, filmed_target_of, hidden_ranges, target_of
from foldline.evaluation.lerobot_training import ActTrainer
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.access import refuse_to_write_in_inputs
from foldline.jobs.runs.run import Run, by_key
from foldline.reporter import Reporter
from foldline.storage import manifest
from foldline.storage.uris import is_uri


def evaluate(
    recipe: Recipe,
    out: Path | str,
    protocol: Protocol | None = None,
    *,
    workers: int | None = None,
    address: str | None = None,
    python: Path | None = None,
    reporter: Reporter | None = None,
) -> Evaluation:
    """Compare the conditions in the world that the recipe's seed draws, and write the results in `out`.

    The same call resumes, and one with more seeds, rollouts or conditions adds them. `python` has LeRobot,
    for `act`.
    """
    if is_uri(str(out)):
        raise BadInput(f"--out {out}: give a folder on this machine.")
    protocol, reporter = protocol or Protocol(), reporter or Reporter()
    folder = EvaluationFolder(Path(out).expanduser())
    refuse_to_write_in_inputs(recipe, Run(folder.folder))
    if recipe.reference.path:
        reporter.note("The recipe's reference is not used: the target world's demonstrations take its place.")
    filmed, comparison = protocol.policy != "keypoints", COMPARISONS[protocol.policy]
    job = worker.job_for(recipe := worker.stripped(recipe, filmed))
    if filmed and not job.schema.cameras:
        raise BadInput(f"--policy {protocol.policy} needs cameras, and the recipe has none. Give it some.")
    names = _chosen(protocol, [*comparison.titles, *([] if filmed else smaller(recipe.episodes))])
    act = _act_trainer(protocol, python)
    if filmed and protocol.occluded:
        raise BadInput("--occluded hides keypoints, which this policy does not read. Leave one of them out.")
    shown, occluded = protocol.demonstrations, protocol.occluded
    target = filmed_target_of(job, shown) if filmed else target_of(job, shown, occluded)
    with ExitStack() as stack:
        stack.enter_context(folder.held_for(_settings(job, protocol)))
        pool = stack.enter_context(worker_pool(workers, address, reporter))
        work = Work(job=job, protocol=protocol, folder=folder, pool=pool, reporter=reporter, act=act)
        starts = work.demonstrate(target)
        runs = (train_image_policies if filmed else train_keypoint_policies)(work, recipe, names)
        results = work.roll_out_policy([OPERATOR, *names], starts)
        world = filmed_ranges(job) if filmed else hidden_ranges(job, occluded)
        evaluation = figures(job, protocol, results, {DEMONSTRATIONS: Run(folder.target), **runs}, world)
        with manifest.new_files(folder.folder) as scratch:
            save_plot(evaluation, scratch / folder.plot.name)
            (scratch / folder.result.name).write_text(evaluation.model_dump_json(indent=2) + "\n", "utf-8")
    return evaluation


def _act_trainer(protocol: Protocol, python: Path | None) -> ActTrainer | None:
    if protocol.policy != "act":
        if python or protocol.act:
            raise BadInput("--python and --act are for --policy act. Give that too, or leave them out.")
        return None
    if not python:
        raise BadInput("--policy act needs --python, the interpreter of LeRobot's environment.")
    trainer = ActTrainer(python=python.expanduser().absolute(), steps=protocol.steps, flags=protocol.act)
    trainer.check()
    return trainer


def _chosen(protocol: Protocol, names: list[str]) -> list[str]:
    if unknown := set(protocol.only) - set(names):
        if (name := min(unknown)) in COMPARISONS["pictures"].titles:
            raise BadInput(f"--only: '{name}' is a condition of --policy pictures. Give that too.")
        raise BadInput(f"--only: {unknown_name('condition', name, names)}")
    return [name for name in names if name in (protocol.only or names)]


def _settings(job: Job, protocol: Protocol) -> dict[str, Any]:
    """All that decides a dataset or a policy. A file that may move is known by what it holds."""
    keys = by_key(job.recipe.model_dump(mode="json")) | dict(job.inputs)
    keys["cloth.mesh"] = job.own_mesh and [len(job.own_mesh.rest), *job.own_mesh.size.tolist()]
    own = {f"--{name}": value for name, value in protocol if name not in ("seeds", "rollouts", "only")}
    return own | {key: value for key, value in keys.items() if not key.endswith(".material")}
