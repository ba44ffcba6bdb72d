"""A few attempts and one episode through a job's stages, in this process, to measure what each costs."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from foldline.craft.backend import Lesson
from foldline.craft.backends import backend_for
from foldline.datasets import Episode, load_episode, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.execution import worker
from foldline.jobs.execution.parcel import Parcel, pack, unpack
from foldline.jobs.job import Job
from foldline.jobs.reporter import Reporter
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.jobs.video.easel import Kit, Order
from foldline.jobs.video.restyling_model import check_actions, check_model
from foldline.sim1.tasks import advise

T = TypeVar("T")

_TRAINING_STEPS = 12
_WARMING_STEPS = 3


@dataclass(frozen=True, kw_only=True)
class Cost:
    """Of one unit of work."""

    seconds: float
    """Of one core. Unlike the clock, this leaves out whatever else the machine is doing."""
    size: float = 0.0
    """Bytes left in the run folder."""


@dataclass(frozen=True, kw_only=True)
class Pilot:
    """What was measured. An episode's costs are scaled to the mean length of the accepted attempts."""

    verdicts: tuple[str | None, ...]
    """Each attempt's reason for rejection, or None."""
    advice: dict[str, str] = field(default_factory=dict)
    """What to change, by reason."""
    attempts: tuple[Cost, ...]
    """All but the first, which also loads and compiles."""
    start_up: float
    """s of loading and compiling."""
    render: Cost | None = None
    """None if no attempt was accepted, as is all that follows."""
    export: Cost | None = None
    train: Cost | None = None
    """All of its steps. None if nothing is restyled, or it could not be measured."""
    restyle: Cost | None = None


def timed(work: Callable[..., T], *arguments: object) -> tuple[T, float]:
    """What `work` gives, and the CPU seconds that it took."""
    began = time.process_time()
    return work(*arguments), time.process_time() - began


def restyled_count(job: Job) -> int:
    """How many of the job's rollouts get restyled copies."""
    craft, wanted = job.recipe.craft, job.recipe.episodes
    return 0 if craft.backend == "none" else wanted if craft.episodes is None else min(craft.episodes, wanted)


def run_pilot(job: Job, attempts: int, warming: float, reporter: Reporter) -> Pilot:
    """Run the job's first `attempts`, at least 2. The renderer is compiled already, in `warming` s."""
    parcels, costs, verdicts, lengths = [], [], [], {}
    at_fault = []
    with tempfile.TemporaryDirectory(prefix="foldline-") as name:
        scratch = Path(name)
        with reporter.stage("pilot: simulate") as progress:
            for index in range(attempts):
                progress(index, attempts)
                (parcel,), seconds = timed(worker.simulate, job, [index])
                folder = unpack(parcel, scratch / "attempt")
                parcels.append(parcel)
                costs.append(Cost(seconds=seconds, size=_size(parcel)))
                verdicts.append(load_attempt(folder).rejected)
                at_fault.append(load_attempt(folder).at_fault)
                if verdicts[-1] is None:
                    lengths[index] = len(load_rollout(folder).state)
            progress(attempts, attempts)
        start_up = warming + max(costs[0].seconds - float(np.mean([c.seconds for c in costs[1:]])), 0)
        advice = advise(zip(verdicts, at_fault, strict=True))
        if not lengths:
            return Pilot(
                verdicts=tuple(verdicts), advice=advice, attempts=tuple(costs[1:]), start_up=start_up
            )

        chosen = min(lengths, key=lengths.__getitem__)
        scale = float(np.mean(list(lengths.values()))) / lengths[chosen]
        with reporter.stage("pilot: render") as progress:
            progress(0, 1)
            plain, seconds = timed(worker.render, job, parcels[chosen])
            render = Cost(seconds=scale * seconds, size=scale * _size(plain))
            episode = load_episode(unpack(plain, scratch / "episode"))
            export = _export(job, episode, scratch / "dataset", scale)
            progress(1, 1)
        train = restyle = None
        craft, model = job.recipe.craft, Path(job.recipe.craft.model or scratch / "model")
        # A large model's time on this core says nothing of a GPU's, and its weights are not to be fetched.
        if restyled_count(job) and not backend_for(craft).large:
            check_actions(craft, job.schema)
            if craft.model:
                check_model(craft, model)
                train = Cost(seconds=0, size=_size(pack(model)))
            else:
                train, loading = _train(job, episode, model, reporter)
                start_up += 2 * loading  # A job loads torch to train, and again in each worker to restyle.
        if train:
            with reporter.stage("pilot: restyle") as progress:
                progress(0, 1)
                # A model that is barely trained says nothing of how often the gate would want another try,
                # or of how its video would compress.
                kit = Kit.pack(craft.model_copy(update={"retries": 0}), model, 1)
                worker.try_kit(kit)
                order = Order(kit=kit, index=chosen, copy=0, seed=job.recipe.seed)
                _, seconds = timed(worker.restyle, job, parcels[chosen], order)
                restyle = Cost(seconds=scale * seconds, size=render.size)
                progress(1, 1)
    return Pilot(
        verdicts=tuple(verdicts),
        advice=advice,
        attempts=tuple(costs[1:]),
        start_up=start_up,
        render=render,
        export=export,
        train=train,
        restyle=restyle,
    )


def _size(parcel: Parcel) -> int:
    return sum(map(len, parcel.values()))


def _export(job: Job, episode: Episode, out: Path, scale: float) -> Cost:
    """The difference between exporting five copies and one, which leaves out what a dataset needs once."""
    seconds, sizes = [], []
    for copies in (1, 1, 5):  # The first also loads what it needs.
        seconds.append(timed(write_lerobot, out, job.schema, [episode] * copies)[1])
        sizes.append(sum(path.stat().st_size for path in out.rglob("*") if path.is_file()))
    return Cost(seconds=scale * max(seconds[2] - seconds[1], 0) / 4, size=scale * (sizes[2] - sizes[1]) / 4)


def _train(job: Job, episode: Episode, out: Path, reporter: Reporter) -> tuple[Cost | None, float]:
    """Training's cost, and the seconds to its first step. What a step sees does not change what it costs."""
    craft = job.recipe.craft
    began = time.process_time()
    clock: list[float] = []
    with reporter.stage("pilot: train") as progress:

        def step(done: int, total: int) -> None:
            clock.append(time.process_time())
            progress(done, total)

        lesson = Lesson(episodes=[episode], cameras=list(episode.videos), seed=job.recipe.seed)
        try:
            backend_for(craft.model_copy(update={"train_steps": _TRAINING_STEPS})).prepare(lesson, out, step)
        except BadInput:
            reporter.note("The pilot's video is black or still, so restyling cannot be timed on it.")
            return None, 0.0
    size = _size(pack(out))
    if len(clock) < _TRAINING_STEPS:  # This back end does not learn step by step.
        return Cost(seconds=time.process_time() - began, size=size), 0.0
    each = float(np.median(np.diff(clock[_WARMING_STEPS:])))
    return Cost(seconds=craft.train_steps * each, size=size), clock[0] - began
