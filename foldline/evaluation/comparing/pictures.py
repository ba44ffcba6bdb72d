"""Training the image policy on each kind of data. The twin comes from plain `init` and `generate`."""

import functools
from collections.abc import Callable, Collection

from foldline.datasets import Episode, open_dataset
from foldline.evaluation.comparing.conditions import DEFAULTS, DEMONSTRATIONS, GENERIC
from foldline.evaluation.comparing.work import Work
from foldline.evaluation.comparing.worker import job_for
from foldline.evaluation.comparing.world import RANDOMISED
from foldline.jobs.exporting.report import read_weights
from foldline.jobs.flow import generate
from foldline.jobs.init import write_starter
from foldline.jobs.recipes.reader import as_changes, changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.run import Run

_LEFT_OUT = {
    "no_physics": ("cloth={}", "rope={}"),
    "no_camera_variation": ("sensors.vary_colour=false", "look.fixed_cameras={}", "look.wrist_cameras={}"),
    "no_sensors": ("sensors={}",),
}
"""The conditions that need a run of their own. The others only read less of the defaults'."""
_KEPT: dict[str, Callable[[Episode], bool]] = {
    "no_diffusion": lambda episode: episode.provenance["style"] == "plain",
    "no_recovery": lambda episode: "disturbance" not in episode.provenance,
}


def train_image_policies(work: Work, recipe: Recipe, names: Collection[str]) -> dict[str, Run]:
    """For the conditions with these `names`. It gives the runs that made their data."""
    from foldline.evaluation.learning.from_runs import footage_of
    from foldline.evaluation.learning.image_training import train_image_policy

    folder, protocol, runs = work.folder, work.protocol, {}
    for name in names:
        source, run = folder.demonstrations, None
        if name != DEMONSTRATIONS:
            data = name if name in (GENERIC, *_LEFT_OUT) else DEFAULTS
            runs[data] = run = _run(work, recipe, data)
            source = run.dataset
        if not (seeds := [seed for seed in range(protocol.seeds) if not folder.policy(name, seed).exists()]):
            continue
        episodes = open_dataset(source).episodes
        weights = read_weights(run.report, len(episodes)) if run and name != "no_weights" else None
        kept = [n for n, one in enumerate(episodes) if name not in _KEPT or _KEPT[name](one)]
        if work.act:
            for seed in seeds:
                with work.reporter.stage(f"{name}: train policy") as progress:
                    work.act.train(
                        source, kept, weights is not None, seed, folder.policy(name, seed), progress
                    )
            continue
        # The baseline gets the twin's calibration too, so that only the data differs.
        job = job_of(run) if run else job_for(_twin(work))
        read = footage_of(job, [episodes[n] for n in kept], work.reporter, run)
        train = functools.partial(train_image_policy, *read, None if weights is None else weights[kept])
        for seed in seeds:
            with work.reporter.stage(f"{name}: train policy") as progress:
                policy = train(steps=protocol.steps, seed=seed, threads=work.pool.cores, progress=progress)
            policy.save(folder.policy(name, seed))
    return runs


def _run(work: Work, recipe: Recipe, name: str) -> Run:
    """Finished, with its report."""
    from foldline.jobs.task_fit import RECOVERY_SHARE  # It loads the solver.

    run = Run(work.folder.runs / name)
    if run.dataset.exists() and (name == GENERIC or run.report.exists()):
        return run
    if name == GENERIC:
        changes = [*RANDOMISED, f"motion.recovery.share={RECOVERY_SHARE}"]
    elif name == DEFAULTS:
        recipe, changes = _twin(work), []
    else:
        recipe, changes = _twin(work), [*_LEFT_OUT[name], f"craft.model={_run(work, recipe, DEFAULTS).model}"]
    work.reporter.note(f"Generating the data of {name}.")
    return generate(changed(recipe, changes, name), run.folder, reporter=work.reporter, pool=work.pool).run


def _twin(work: Work) -> Recipe:
    if not (path := work.folder.twin / "recipe.toml").exists():
        path.parent.mkdir(exist_ok=True)
        write_starter(path, None, None, str(work.folder.demonstrations), reporter=work.reporter)
    sizes = {
        "episodes": work.job.recipe.episodes,
        "craft.episodes": work.protocol.restyled,
        "craft.train_steps": work.protocol.restyler_steps,
    }
    return read_recipe(path, as_changes(sizes))
