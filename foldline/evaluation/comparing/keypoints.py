"""Training the keypoint policy on each kind of data."""

from collections.abc import Collection
from pathlib import Path

from foldline.cluster.pool import Pool
from foldline.datasets import open_dataset
from foldline.evaluation.comparing.conditions import (
    ALIGNED,
    CONDITIONS,
    DEMONSTRATIONS,
    SENSED,
    UNALIGNED,
    smaller,
)
from foldline.evaluation.comparing.record import Protocol
from foldline.evaluation.comparing.work import Work
from foldline.evaluation.comparing.worker import job_for, train
from foldline.evaluation.learning.experience import experiences
from foldline.jobs.generation.stages import make_plain_run
from foldline.jobs.recipes.reader import changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.run import Run
from foldline.jobs.scene_fit import find_sensors
from foldline.jobs.steering.flow import steer
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import Reference
from foldline.real2sim.sensors.fit import settings_from
from foldline.reporter import Reporter
from foldline.sim1.rigs import Rig
from foldline.storage.packing import unpack


def train_keypoint_policies(work: Work, recipe: Recipe, names: Collection[str]) -> dict[str, Run]:
    """For the conditions with these `names`. It gives the runs that made their data."""
    folder, tools, shown = work.folder, (work.pool, work.reporter), work.folder.demonstrations
    conditions = {name: (CONDITIONS | smaller(recipe.episodes))[name] for name in names}
    wanted, recipes = {condition.data for condition in conditions.values()}, {UNALIGNED: recipe}
    if wanted - {DEMONSTRATIONS, UNALIGNED}:
        steered = aligned_to(shown, recipe, folder.steered, work.protocol, *tools)
        recipes |= {ALIGNED: changed(steered, ["sensors={}"], "The steered recipe"), SENSED: steered}
    runs = {
        name: make_plain_run(job_for(each), folder.runs / name, *tools, name)
        for name, each in recipes.items()
        if name in wanted
    }
    real, calls = experiences(open_dataset(shown), str(shown)), {}
    data = {DEMONSTRATIONS: real}
    with work.reporter.stage("read") as progress:
        for done, (name, run) in enumerate(runs.items(), 1):
            data[name] = experiences(open_dataset(run.dataset), run.name, run)
            progress(done, len(runs))
    for name, condition in conditions.items():
        parts = [data[condition.data][: condition.episodes], *[real] * condition.mixed]
        state = real if condition.with_state else None
        for seed in range(work.protocol.seeds):
            if not (place := folder.policy(name, seed)).exists():
                calls[place] = work.job, parts, state, condition.stacked, work.protocol.steps, seed
    for place, packed in work.each(train, calls):
        unpack(packed, place)
    return runs


def aligned_to(
    demonstrations: Path, recipe: Recipe, out: Path, protocol: Protocol, pool: Pool, reporter: Reporter
) -> Recipe:
    """What `init` and `steer` make of a stripped recipe, with its layouts kept."""
    source = str(demonstrations.resolve())
    if not (out / "recipe.toml").exists():
        first = _fitted(recipe, source)
        steer(first, out, rounds=protocol.rounds, rollouts=protocol.pilots, reporter=reporter, pool=pool)
    return read_recipe(out / "recipe.toml", [f"reference.path={source}"])


def _fitted(recipe: Recipe, source: str) -> Recipe:
    # Closed-loop trials do the scoring, so only the one episode that must be is kept back.
    own = {"path": source, "score_share": 1e-6, "joints": own_columns(Rig(recipe.rig, recipe.setup))}
    recipe = recipe.model_copy(update={"reference": recipe.reference.model_copy(update=own)})
    job = resolve(recipe, reference := Reference.open(source, recipe.reference))[0]
    changes = [f"alignment.keep={[*recipe.alignment.keep, 'scene']}", "motion.undershoot=0"]
    changes += (
        ["motion.source=demos"] if job.task.locate and len(Rig(recipe.rig, recipe.setup).arms) > 1 else []
    )
    sensors = settings_from(find_sensors(job, reference.fitting))
    return changed(recipe.model_copy(update={"sensors": sensors}), changes, "The recipe")
