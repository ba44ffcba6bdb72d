"""From runs to a calibrated inverse-dynamics model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from foldline.craft.actions import ActionModel
from foldline.craft.actions.model import Accuracy, ActionCard, measure_accuracy, tracked_rows
from foldline.craft.actions.network import InverseDynamics
from foldline.craft.actions.training import (
    Filmed,
    calibrate,
    misreadings,
    standardise,
    train_reader,
    train_tracker,
)
from foldline.craft.learning.optimiser import seeded
from foldline.datasets import VideoArray
from foldline.errors import BadInput
from foldline.jobs.networks.clips import ClipRenderer, StoredAttempt, hold_out
from foldline.reporter import Reporter

FEWEST = 6
"""Attempts: four to learn from, one to calibrate on and one to score on."""
STEPS = 3000

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.3, 80
_STILLS_A_LOOK, _MOST_STILLS = 16, 16_000  # That many take 1.2 GB with three cameras.
_MOST_TRACKED = 32  # Clips that are filmed whole, to learn the reader's errors from
_JOGGED_SHARE, _JOG = 0.5, 0.06  # Of stills; and rad, or the share of a gripper's travel


@dataclass(frozen=True, kw_only=True)
class Parts:
    """Which attempts do what."""

    training: list[StoredAttempt]
    calibrating: list[StoredAttempt]
    scoring: list[StoredAttempt]


def divide(clip_renderer: ClipRenderer, seed: int) -> Parts:
    """Check that the attempts can train one model, and set some aside."""
    count = len({stored.identity for stored in clip_renderer.stored_attempts})
    if count < FEWEST:
        raise BadInput(
            f"The runs have {count} distinct attempts, and training needs {FEWEST}. Generate about 100."
        )
    first = clip_renderer.stored_attempts[0]
    for stored in {stored.folder.parent: stored for stored in clip_renderer.stored_attempts}.values():
        if _form(stored) != _form(first):
            raise BadInput(
                f"{stored.folder.parents[1]}: its rig, frame rate, columns or units are not those of "
                f"{first.folder.parents[1]}. Train on each apart."
            )
    training, held = hold_out(
        clip_renderer.stored_attempts, min(_HELD_OUT_SHARE, _MOST_HELD_OUT / count), seed
    )
    calibrating, scoring = hold_out(held, 0.5, seed)
    return Parts(training=training, calibrating=calibrating, scoring=scoring)


def train_actions(
    clip_renderer: ClipRenderer,
    *,
    steps: int = STEPS,
    seed: int = 0,
    threads: int = 1,
    reporter: Reporter | None = None,
    device: torch.device | None = None,
) -> ActionModel:
    """Train, calibrate and score a model, each on attempts of its own."""
    parts, rng, reporter = divide(clip_renderer, seed), np.random.default_rng(seed), reporter or Reporter()
    schema = parts.training[0].job.schema
    card = ActionCard(
        views=clip_renderer.views,
        fps=schema.fps,
        robot_type=schema.robot_type,
        state_names=schema.state_names,
        action_names=schema.action_names,
        widening=(1.0,) * 2 * len(schema.state_names),
        seed=seed,
        steps=steps,
        trained_on=len(parts.training),
        calibrated_on=len(parts.calibrating),
    )
    motions = [_motion(stored) for stored in parts.training]
    with seeded(seed, threads):
        model = ActionModel(
            card, InverseDynamics(clip_renderer.views.values(), len(schema.state_names)), device
        )
        standardise(model, motions, _units(parts.training[0]))
        stills = _film_stills(clip_renderer, parts.training, min(2 * steps, _MOST_STILLS), rng, reporter)
        with reporter.stage("learn poses") as progress:
            train_reader(model, stills, steps, rng, progress)
        del stills
        learn_motion(model, clip_renderer, parts, rng, reporter)
    return model


def learn_motion(
    model: ActionModel,
    clip_renderer: ClipRenderer,
    parts: Parts,
    rng: np.random.Generator,
    reporter: Reporter,
) -> None:
    """All that follows once `model` can read poses."""
    fps, steps, errors = model.card.fps, model.card.steps, []
    chosen = rng.permutation(len(parts.training))[: min(_MOST_TRACKED, steps // 50 + 1)]
    with reporter.stage("film clips") as progress:
        for done, index in enumerate(chosen, 1):
            errors += misreadings(model, _film_clip(clip_renderer, parts.training[index], rng), rng)
            progress(done, len(chosen))
    motions = [motion[tracked_rows(len(motion), fps)] for motion in map(_motion, parts.training)]
    with reporter.stage("learn motion") as progress:
        train_tracker(model, motions, errors, steps // 3 + 1, rng, progress)
    with reporter.stage("calibrate") as progress:
        pairs = []
        for stored in parts.calibrating:
            pairs.append((_film_clip(clip_renderer, stored, rng), _film_clip(clip_renderer, stored, rng)))
            progress(len(pairs), len(parts.calibrating))
        calibrate(model, pairs, len(tracked_rows(round(100 * fps), fps)) / 100, rng)
    with reporter.stage("score") as progress:
        found = []
        for stored in parts.scoring:
            found.append(
                model.infer({k: VideoArray(f[..., :3]) for k, f in clip_renderer.film(stored, rng).items()})
            )
            progress(len(found), len(parts.scoring))
    held_out = accuracy(parts, [one.actions for one in found], [one.deviations for one in found])
    model.card = model.card.model_copy(update={"held_out": held_out})


def accuracy(
    parts: Parts, actions: Sequence[NDArray[np.floating]], deviations: Sequence[NDArray[np.floating]]
) -> Accuracy:
    """Of what was inferred for each of `parts.scoring`."""
    true, training = (
        [stored.motion().action for stored in stored_attempts]
        for stored_attempts in (parts.scoring, parts.training)
    )
    return measure_accuracy(true, actions, deviations, training, np.split(_units(parts.training[0]), 2)[0])


def _form(stored: StoredAttempt) -> tuple[object, ...]:
    schema = stored.job.schema
    return (
        stored.rig.joints,
        schema.fps,
        schema.state_names,
        schema.action_names,
        stored.job.recipe.reference.joints,
    )


def _units(stored: StoredAttempt) -> NDArray[np.float64]:
    """[2 S] each action column's and then each state column's units per radian."""
    joint_map = stored.job.joint_map(stored.rig)
    return np.concatenate(
        [np.abs(one.scale)[np.argsort(one.position)] for one in (joint_map.action, joint_map.state)]
    )


def _motion(stored: StoredAttempt) -> NDArray[np.float32]:
    episode = stored.motion()
    return np.hstack([episode.action, episode.state])


def _film_clip(clip_renderer: ClipRenderer, stored: StoredAttempt, rng: np.random.Generator) -> Filmed:
    motion = _motion(stored)
    rows = tracked_rows(len(motion), stored.job.schema.fps)
    return Filmed(frames=clip_renderer.film(stored, rng, rows), motion=motion[rows])


def _film_stills(
    clip_renderer: ClipRenderer,
    stored_attempts: Sequence[StoredAttempt],
    count: int,
    rng: np.random.Generator,
    reporter: Reporter,
) -> Filmed:
    """Instants in many looks. Some have their joints jogged, so that the arms are read and not remembered."""
    looks, order, motions = -(-count // _STILLS_A_LOOK), rng.permutation(len(stored_attempts)), []
    frames = {
        key: np.empty((looks, _STILLS_A_LOOK, view.height, view.width, 4), np.uint8)
        for key, view in clip_renderer.views.items()
    }
    with reporter.stage("film stills") as progress:
        for look in range(looks):
            stored = stored_attempts[order[look % len(stored_attempts)]]
            rollout, joint_map = stored.rollout(), stored.job.joint_map(stored.rig)
            rows = rng.integers(len(rollout.state), size=_STILLS_A_LOOK)
            jog = rng.normal(0, _JOG, rollout.state[rows].shape) * (
                rng.random((len(rows), 1)) < _JOGGED_SHARE
            )
            state = np.clip(rollout.state[rows] + jog, *stored.rig.limits).astype(np.float32)
            jogged = replace(rollout, state=state, vertices=rollout.vertices[rows])
            for key, filmed in clip_renderer.film(stored, rng, rollout=jogged).items():
                frames[key][look] = filmed
            motions.append(
                np.hstack(
                    [joint_map.action.to_dataset(rollout.action[rows]), joint_map.state.to_dataset(state)]
                )
            )
            progress(look + 1, looks)
    flat = {key: each.reshape(-1, *each.shape[2:]) for key, each in frames.items()}
    return Filmed(frames=flat, motion=np.concatenate(motions))
