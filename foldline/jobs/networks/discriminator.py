"""From runs' attempts, accepted and rejected, to a discriminator; and scoring a dataset with one."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import torch

from foldline.craft.discriminator import Discriminator, Verdict
from foldline.craft.discriminator.model import FRAMES, MOST_KNOWN, DiscriminatorCard, Network
from foldline.craft.discriminator.roc import auc
from foldline.craft.discriminator.training import calibrate, train_judge, train_segmentation
from foldline.craft.learning.frames import Frames, spread_rows
from foldline.craft.learning.optimiser import seeded
from foldline.datasets import open_dataset
from foldline.errors import BadInput
from foldline.jobs.networks.cameras import filmed_episodes
from foldline.jobs.networks.clips import ClipRenderer, StoredAttempt, hold_out
from foldline.jobs.runs.access import open_run
from foldline.reporter import Reporter

FEWEST = 15
"""Attempts of each verdict."""
STEPS = 1000

_HELD_OUT_SHARE = 1 / 3
_MOST_IN_MEMORY = 500  # Clips, for the masks. That many take 450 MB with three cameras.


def divide(clip_renderer: ClipRenderer, seed: int) -> tuple[list[StoredAttempt], list[StoredAttempt]]:
    """The attempts to learn from, and those to score on."""
    accepted, rejected = (
        len({stored.identity for stored in stored_attempts})
        for stored_attempts in _by_verdict(clip_renderer.stored_attempts)
    )
    if min(accepted, rejected) < FEWEST:
        remedy = (
            "Add a run with wider ranges, in which more fail, such as examples/rough_folds.toml."
            if rejected < accepted
            else "Generate more episodes."
        )
        raise BadInput(
            f"The runs have {accepted} accepted and {rejected} rejected attempts that ran to their end, and "
            f"training needs {FEWEST} of each. {remedy}"
        )
    training, held = hold_out(clip_renderer.stored_attempts, _HELD_OUT_SHARE, seed)
    shuffled = [training[k] for k in np.random.default_rng(seed).permutation(len(training))]
    # The verdicts take turns, so that of too many attempts it is the commoner kind that gives way.
    turns = zip_longest(*_by_verdict(shuffled))
    return [stored for turn in turns for stored in turn if stored][:MOST_KNOWN], held


def _by_verdict(stored_attempts: Sequence[StoredAttempt]) -> tuple[list[StoredAttempt], list[StoredAttempt]]:
    accepted = [stored for stored in stored_attempts if not stored.attempt.rejected]
    return accepted, [stored for stored in stored_attempts if stored.attempt.rejected]


def labelled_clips(
    clip_renderer: ClipRenderer,
    stored_attempts: Sequence[StoredAttempt],
    rng: np.random.Generator,
    reporter: Reporter,
    stage: str,
) -> Iterator[Frames]:
    """Each attempt is filmed alike, in a look drawn afresh, so that only its motion gives its verdict."""
    if not stored_attempts:
        return
    with reporter.stage(stage) as progress:
        for done, stored in enumerate(stored_attempts, 1):
            rollout = stored.rollout()
            yield clip_renderer.film(stored, rng, spread_rows(len(rollout.state), FRAMES), rollout)
            progress(done, len(stored_attempts))


def train_discriminator(
    clip_renderer: ClipRenderer,
    *,
    steps: int = STEPS,
    seed: int = 0,
    threads: int = 1,
    reporter: Reporter | None = None,
    device: torch.device | None = None,
) -> Discriminator:
    """Train on two thirds of the attempts, and take the AUC and the threshold from the rest."""
    (training, held), reporter = divide(clip_renderer, seed), reporter or Reporter()
    if clip_renderer.cut_short:
        found = ", ".join(f"{count} {reason}" for reason, count in clip_renderer.cut_short.items())
        reporter.note(
            f"Attempts that may have been cut short would give their verdict away, and are left out: {found}."
        )
    shortness = (
        [-len(t.rollout().state) / t.job.schema.fps for t in stored_attempts]
        for stored_attempts in _by_verdict(held)
    )
    card = DiscriminatorCard(
        tasks=tuple(sorted({Path(stored.job.recipe.task).stem for stored in training})),
        views=clip_renderer.views,
        seed=seed,
        steps=steps,
        trained_on=len(training),
        length_auc=auc(*shortness),
    )
    rng = np.random.default_rng(seed)
    with seeded(seed, threads):
        model = Discriminator(card, Network(card), device)
        clips = list(labelled_clips(clip_renderer, training[:_MOST_IN_MEMORY], rng, reporter, "film"))
        with reporter.stage("learn") as progress:
            train_segmentation(model, clips, steps, rng, progress)
        others = labelled_clips(clip_renderer, training[_MOST_IN_MEMORY:], rng, reporter, "film the rest")
        train_judge(model, chain(clips, others), [stored.attempt.rejected for stored in training])
        calibrate(
            model,
            labelled_clips(clip_renderer, held, rng, reporter, "score"),
            [t.attempt.rejected for t in held],
            rng,
        )
    return model


def score_dataset(
    model: Discriminator, source: str, cameras: Sequence[str] = (), reporter: Reporter | None = None
) -> dict[str, Verdict]:
    """By episode, for a run or a LeRobot dataset. `cameras` are `OURS=THEIRS` pairs."""
    dataset, reporter, verdicts = open_dataset(source), reporter or Reporter(), {}
    run, known = open_run(source, parts=()), model.card.tasks
    if run and known and (task := Path(run.recipe().task).stem) not in known:
        reporter.note(
            f"This run is of {task}, and the model learned {', '.join(known)}: its scores mean nothing."
        )
    with reporter.stage("score") as progress:
        for episode, videos in filmed_episodes(source, dataset, model.card.views, cameras, reporter):
            verdicts[episode.name] = model.judge(videos)
            progress(len(verdicts), len(dataset.lengths))
    return verdicts
