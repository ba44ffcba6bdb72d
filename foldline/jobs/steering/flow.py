"""From a recipe and a reference to a steered recipe."""

import re
from contextlib import ExitStack
from pathlib import Path

from foldline.alignment.steering import rounds as steering
from foldline.alignment.steering.rounds import score
from foldline.alignment.steering.space import accepted, table_of
from foldline.alignment.steering_record import AFTER, BEFORE, SteeringRecord
from foldline.alignment.wording import counted
from foldline.cluster.pool import Pool
from foldline.errors import BadInput
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.describing import describe_dataset
from foldline.jobs.describing.extras import Additions
from foldline.jobs.generation.stages import simulate_stand_in
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.jobs.resolve import recording_checksums, resolve, with_all_fitted
from foldline.jobs.runs.access import refuse_to_write_in_inputs
from foldline.jobs.runs.run import Run, by_key, unset_keys
from foldline.jobs.steering.controls import Controls, moves_of, sentences
from foldline.jobs.steering.folder import SteeringFolder, digest
from foldline.jobs.steering.pilots import Pilots
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter
from foldline.sim1.objects.settings import LATER_PROPERTIES
from foldline.storage import manifest
from foldline.storage.uris import is_uri

ROUNDS, ROLLOUTS = 3, 60
# Keys that release 0.1.0 lacked. At their defaults they stay out of the hash by which its folders are known.
_LATER_KEY = re.compile(
    r"cloth\.pleat|sensors\.hand_guided|motion\.(recovery(\..+)?|press_depth)|"
    r"motion\.demos\.(?!(path|rig|warp|slowness|waiting)$).+|"
    r"setup\.grip_force|cloth\.piece|scene\.(garment|cut(\..+)?)|"
    r"setup\.(arms|base|table|finger_give)|cameras\..+\.(pixel_aspect|centre|background|moved|finger.+|response.*)|"
    r"look\.(quality|sheen|wrinkles|table_gloss|back_photos|surround_.+|light_softness_deg|occlusion|randomised_share)|"
    r"sensors\.(vary_colour|cameras?\..*contrast)"
)
_FEWEST_ROLLOUTS, _FEWEST_FITTING, _ADVISED_SCORING = 10, 4, 10


def steer(
    recipe: Recipe,
    out: Path | str,
    *,
    rounds: int = ROUNDS,
    rollouts: int = ROLLOUTS,
    workers: int | None = None,
    address: str | None = None,
    reporter: Reporter | None = None,
    pool: Pool | None = None,
) -> SteeringRecord:
    """Move the recipe's ranges towards the reference's fitting episodes, and write `out/recipe.toml`.

    The same call resumes, and one with more `rounds` goes on from the last. A `pool` takes the
    place of `workers` and `address`.
    """
    if is_uri(str(out)):
        raise BadInput(f"--out {out}: give a folder on this machine.")
    if rounds < 1 or rollouts < _FEWEST_ROLLOUTS:
        raise BadInput(f"Steering needs 1 or more rounds, of {_FEWEST_ROLLOUTS} or more rollouts.")
    out = Path(out).expanduser()
    reporter, folder, source = reporter or Reporter(), SteeringFolder(out), recipe.reference.path
    if not source and not recipe.reference.stand_in.episodes:
        raise BadInput("Steering needs episodes to steer towards. Set reference.path.")
    refuse_to_write_in_inputs(recipe, Run(out))
    recipe = with_all_fitted(recipe)
    reference = Reference.named_by(recipe.reference)
    (job, notes), additions = resolve(recipe, reference), Additions.of(recipe)
    origin = [*_origin(job, recipe, reference), additions.source, rollouts]
    if folder.origin not in (None, digest(origin)):  # It may have been begun with the ranges of 0.1.0.
        job = resolve(recipe.model_copy(update={"cloth": recipe.cloth.as_first_released()}), reference)[0]
        origin = [*_origin(job, recipe, reference), additions.source, rollouts]
    controls = Controls(job)
    for note in notes:
        reporter.note(note)

    with ExitStack() as stack:
        stack.enter_context(folder.held_for(origin, recording_checksums(recipe, reference)))
        pool = pool or stack.enter_context(worker_pool(workers, address, reporter))
        if not reference:
            reference = Reference.open(
                simulate_stand_in(job, folder.stand_in, pool, reporter), recipe.reference
            )
        split = reference.split
        if len(split.fitting) < _FEWEST_FITTING:
            raise BadInput(
                f"{source or 'The stand-in'}: {len(split.fitting)} episodes are for fitting, and steering "
                f"needs {_FEWEST_FITTING}. Record more, or lower reference.score_share."
            )
        with reporter.stage("describe reference") as progress:
            fitting = describe_dataset(reference.fitting, job.recipe, progress).descriptors
        pilots = Pilots(
            job=job, controls=controls, additions=additions, folder=folder, pool=pool, reporter=reporter
        )
        steered = steering.steer(
            controls.space,
            fitting,
            pilots,
            rounds=rounds,
            rollouts=rollouts,
            seed=recipe.seed,
            settings=recipe.alignment,
        )
        moves, notes = moves_of(steered, controls), [steered.note, *_cautions(job, reference, bool(source))]
        written = {move.key: move.after for move in moves}
        if any(move.after != move.fitted for move in moves):
            count = len(accepted(pilots.run("kept ranges", [written] * rollouts)))
            notes.append(f"With the kept ranges, {count} of {rollouts} attempts are accepted.")

        # Only now, with the recipe settled, are the scoring episodes looked at.
        with reporter.stage("describe scoring") as progress:
            scoring = describe_dataset(reference.scoring, job.recipe, progress).descriptors
        before, after = (table_of(steered.steps[n].trials) for n in (0, steered.chosen))
        record = SteeringRecord(
            reference=split.fingerprint,
            fitting=split.fitting,
            scoring=split.scoring,
            moves=moves,
            rounds=tuple(step.round for step in steered.steps),
            chosen=steered.chosen,
            scores=score(before, after, fitting, scoring, recipe.alignment.error_level),
            notes=tuple(filter(None, notes)),
        )
        with manifest.new_files(out) as scratch:
            before.write(scratch / BEFORE)
            after.write(scratch / AFTER)
            record.save(scratch)
            text = _recipe_text(controls.recipe_with(written), record, folder)
            (scratch / folder.recipe_file.name).write_text(text, encoding="utf-8")
    return record


def _origin(job: Job, given: Recipe, reference: Reference | None) -> list[object]:
    keys = by_key(job.recipe.model_dump(mode="json"))
    keys["instructions"] = list(given.instructions or job.task.instructions)
    free = {"episodes", "reference.path", "alignment.keep", "alignment.steering", *job.inputs}
    free |= {"reference.instructions", "reference.fitted"}  # They decide the split.
    free |= {"reference.held"}  # It is for `init`.
    free |= {"reference.units", "reference.derived"}  # Only the joint map matters.
    free |= {"reference.twin", *filter(_LATER_KEY.fullmatch, unset_keys(job.recipe))}
    free |= {f"cloth.{name}" for name in LATER_PROPERTIES if getattr(given.cloth, name) is None}
    fixed = {key: value for key, value in keys.items() if key not in free and not key.startswith("craft.")}
    return [fixed, dict(job.inputs), reference and reference.split.fingerprint]


def _cautions(job: Job, reference: Reference, is_given: bool) -> list[str]:
    cautions, scoring = [], len(reference.split.scoring)
    if not is_given:
        cautions.append("The reference is a simulated stand-in, so this says nothing of real data.")
    if scoring < _ADVISED_SCORING:
        cautions.append(
            f"The score is from {counted(scoring, 'episode')}, and needs {_ADVISED_SCORING} to say much."
        )
    if job.recipe.craft.restyles:
        cautions.append("Appearance is that of the plain renders, before any restyling.")
    return cautions


def _recipe_text(recipe: Recipe, record: SteeringRecord, folder: SteeringFolder) -> str:
    """A stand-in is named by its path, because one that was made from the steered ranges would differ."""
    sections = {
        "reference": recipe.reference.model_copy(
            update={"path": recipe.reference.path or folder.stand_in.name}
        ),
        "alignment": recipe.alignment.model_copy(update={"steering": "."}),
    }
    header = [
        f"Steered towards {len(record.fitting)} episodes. These values make the rollouts resemble them, and "
        "are not measurements: several keys can have the same effect."
        if record.moves
        else f"Steering towards {len(record.fitting)} episodes changed nothing.",
        *sentences(record),
    ]
    return recipe_text(recipe.model_copy(update=sections), header)
