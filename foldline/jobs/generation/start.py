"""Everything that is checked before a run's first stage. A refusal leaves its folder as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from foldline.alignment.statistics.pairing import FEWEST
from foldline.cluster.pool import Pool
from foldline.jobs.describing.extras import Additions
from foldline.jobs.generation.reach import LONG_JOB, reach_notes
from foldline.jobs.generation.stages import Stages
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import recording_checksums, resolve, with_all_fitted
from foldline.jobs.restyle.model import check_actions, check_restyling, refuse_gpu_restyling
from foldline.jobs.runs.access import mesh_as_first_read, refuse_other_mesh, refuse_to_write_in_inputs, run_at
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter
from foldline.sim1.devices import Choice, missing_device


@contextmanager
def start_run(
    recipe: Recipe, out: Path | str, pool: Pool, reporter: Reporter, device: Choice
) -> Iterator[Stages]:
    """Resolve the recipe, and hold the run at `out` for it."""
    run = run_at(out, reporter)
    refuse_to_write_in_inputs(recipe, run)
    Additions.of(recipe)  # A broken descriptors file is found now, and not after the last episode.
    refuse_gpu_restyling(recipe.craft, device)
    inputs = check_restyling(recipe.craft, pool)  # Before a reference is downloaded

    recipe = with_all_fitted(recipe)
    reference = Reference.named_by(recipe.reference, run.earlier_split())
    job, notes = resolve(run.as_begun(recipe), reference, mesh=mesh_as_first_read(run))
    continued, kept = run.continued(job.recipe, recipe.instructions)
    job = replace(job, recipe=continued)
    refuse_other_mesh(job, run)
    check_actions(recipe.craft, job.schema)
    if continued.episodes < FEWEST and (reference or recipe.reference.stand_in.episodes):
        notes.append(f"There will be no report, which needs {FEWEST} episodes or more.")
    if not reference and (count := recipe.reference.stand_in.episodes) and not run.stand_in.exists():
        notes.append(
            f"With no reference.path, {count} episodes are first simulated to stand in for one. "
            "To save that time, set reference.stand_in.episodes to 0."
        )
    if continued.episodes >= LONG_JOB:
        notes += reach_notes(job)
    for note in (*notes, *kept):
        reporter.note(note)

    inputs |= {**job.inputs, **recording_checksums(recipe, reference)}
    with run.held_for(job.recipe, reference.split if reference else None, inputs):
        if device == "cuda" and not pool.count("GPU"):  # This is found before any work is done.
            raise missing_device(device)
        yield Stages(job, run, pool, reporter, reference=reference)
