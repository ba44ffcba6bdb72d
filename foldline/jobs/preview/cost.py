"""A whole job's time and disk, scaled up from a pilot of a few attempts."""

import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.stats import beta

from foldline.amounts import disk_space, duration
from foldline.craft.backend import RealPair, TrainingSet
from foldline.craft.backends import backend_for
from foldline.craft.clip import Clip
from foldline.datasets import Episode, load_episode, write_lerobot
from foldline.datasets.cameras import feature_key
from foldline.errors import BadInput
from foldline.jobs.attempts import workers as worker
from foldline.jobs.attempts.restyle import CopyRequest, RestyleModel
from foldline.jobs.job import Job
from foldline.jobs.restyle.model import check_actions, check_model, has_twin
from foldline.jobs.restyle.pairs import MOST_EPISODES
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.reporter import Reporter
from foldline.sim1.tasks import advice_lines, advise
from foldline.storage.packing import PackedFolder, pack, unpack

T = TypeVar("T")

_TRAINING_STEPS = 12
_WARMING_STEPS = 3


_TRAINING_THREADS = 8  # The most that a job trains with
_CONFIDENCE = 0.8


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


def run_pilot(job: Job, attempts: int, warming: float, fitting: int, reporter: Reporter) -> Pilot:
    """Run the job's first `attempts`, at least 2. The renderer is compiled already, in `warming` s.

    `fitting` is how many episodes of the reference are fitted.
    """
    packed_attempts, costs, verdicts, lengths = [], [], [], {}
    at_fault = []
    with tempfile.TemporaryDirectory(prefix="foldline-") as name:
        scratch = Path(name)
        with reporter.stage("pilot: simulate") as progress:
            for index in range(attempts):
                progress(index, attempts)
                packed, seconds = timed(worker.simulate, job, index)
                folder = unpack(packed, scratch / "attempt")
                packed_attempts.append(packed)
                costs.append(Cost(seconds=seconds, size=_size(packed)))
                verdicts.append(load_attempt(folder).rejected)
                at_fault.append(load_attempt(folder).at_fault)
                if verdicts[-1] is None:
                    lengths[index] = len(load_rollout(folder).state)
            progress(attempts, attempts)
        usual = float(np.mean([cost.seconds for cost in costs[1:]]))
        start_up = warming + max(costs[0].seconds - usual, 0)
        advice = advise(zip(verdicts, at_fault, strict=True))
        if not lengths:
            return Pilot(
                verdicts=tuple(verdicts), advice=advice, attempts=tuple(costs[1:]), start_up=start_up
            )

        chosen = min(lengths, key=lengths.__getitem__)
        scale = float(np.mean(list(lengths.values()))) / lengths[chosen]
        with reporter.stage("pilot: render") as progress:
            plain, seconds = timed(worker.render, job, packed_attempts[chosen], progress)
            render = Cost(seconds=scale * seconds, size=scale * _size(plain))
            episode = load_episode(unpack(plain, scratch / "episode"))
            export = _export(job, episode, scratch / "dataset", scale)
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
                if train and has_twin(job):  # It replays the fitting episodes first.
                    start_up += min(fitting, MOST_EPISODES) * usual
                start_up += 2 * loading  # A job loads torch to train, and again in each worker to restyle.
        if train:
            with reporter.stage("pilot: restyle") as progress:
                progress(0, 1)
                # A model that is barely trained says nothing of how often the gate would want another try,
                # or of how its video would compress.
                restyle_model = RestyleModel.pack(craft.model_copy(update={"retries": 0}), model, 1)
                worker.try_restyle_model(restyle_model)
                order = CopyRequest(restyle_model=restyle_model, index=chosen, copy=0, seed=job.recipe.seed)
                _, seconds = timed(worker.restyle, job, packed_attempts[chosen], order)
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


def _size(packed: PackedFolder) -> int:
    return sum(map(len, packed.values()))


def _export(job: Job, episode: Episode, out: Path, scale: float) -> Cost:
    """The difference between exporting five copies and one, which leaves out what a dataset needs once."""
    seconds, sizes = [], []
    for copies in (1, 1, 5):  # The first also loads what it needs.
        seconds.append(timed(write_lerobot, out, job.schema, [episode] * copies)[1])
        sizes.append(sum(path.stat().st_size for path in out.rglob("*") if path.is_file()))
    return Cost(seconds=scale * max(seconds[2] - seconds[1], 0) / 4, size=scale * (sizes[2] - sizes[1]) / 4)


def _pairs(job: Job, episode: Episode) -> Iterator[RealPair]:
    """One frame of each camera, paired with itself."""
    for name, camera in (job.recipe.cameras or {}).items():
        (frame,) = episode.videos[feature_key(name)].read([0])
        clip = Clip(rgb=np.array([frame] * 3))
        yield RealPair(
            camera=feature_key(name), episode="", fixed=bool(camera.background), render=clip, real=frame
        )


def _train(job: Job, episode: Episode, out: Path, reporter: Reporter) -> tuple[Cost | None, float]:
    """Training's cost, and the seconds to its first step. What a step sees does not change what it costs."""
    craft = job.recipe.craft
    began = time.process_time()
    clock: list[float] = []
    with reporter.stage("pilot: train") as progress:

        def step(done: int, total: int) -> None:
            clock.append(time.process_time())
            progress(done, total)

        training_set = TrainingSet(episodes=[episode], cameras=list(episode.videos), seed=job.recipe.seed)
        if has_twin(job):
            training_set = replace(training_set, pairs=partial(_pairs, job, episode))
        try:
            backend_for(craft.model_copy(update={"train_steps": _TRAINING_STEPS})).prepare(
                training_set, out, step
            )
        except BadInput:
            reporter.note("The pilot's video is black or still, so restyling cannot be timed on it.")
            return None, 0.0
    size = _size(pack(out))
    if len(clock) < _TRAINING_STEPS:  # This back end does not learn step by step.
        return Cost(seconds=time.process_time() - began, size=size), 0.0
    each = float(np.median(np.diff(clock[_WARMING_STEPS:])))
    return Cost(seconds=craft.train_steps * each, size=size), clock[0] - began


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """For a job on the CPU of a machine like this one, with nothing else running."""

    seconds: dict[str, float]
    """On the clock, by stage."""
    disk: dict[str, float]
    """Bytes, by part of the run folder."""
    seconds_range: tuple[float, float]
    disk_range: tuple[float, float]
    attempts: int
    """Accepted and rejected."""


def estimate(job: Job, pilot: Pilot, workers: int) -> Estimate | None:
    """None if the pilot accepted nothing, which leaves the yield unknown."""
    if not (pilot.render and pilot.export):
        return None
    tried, accepted = len(pilot.verdicts), pilot.verdicts.count(None)
    # Jeffreys' interval, stretched to hold the yield that was seen.
    poor, good = beta.interval(_CONFIDENCE, accepted + 0.5, tried - accepted + 0.5)
    times, threads = [cost.seconds for cost in pilot.attempts], min(workers, _TRAINING_THREADS)
    size, share = float(np.mean([cost.size for cost in pilot.attempts])), accepted / tried
    cases = [
        (share, float(np.mean(times)), threads),
        (max(good, share), min(times), threads),
        (min(poor, share), max(times), 1),  # Training may gain nothing from more threads.
    ]
    (seconds, disk), best, worst = (
        _totals(job, pilot, workers, rate, Cost(seconds=each, size=size), speed_up)
        for rate, each, speed_up in cases
    )
    return Estimate(
        seconds=seconds,
        disk=disk,
        seconds_range=(sum(best[0].values()), sum(worst[0].values())),
        disk_range=(sum(best[1].values()), sum(worst[1].values())),
        attempts=round(job.recipe.episodes / share),
    )


def _totals(
    job: Job, pilot: Pilot, workers: int, share: float, attempt: Cost, training_speed_up: int
) -> tuple[dict[str, float], dict[str, float]]:
    """Seconds and bytes if `share` of the attempts are accepted."""
    recipe, nothing = job.recipe, Cost(seconds=0)

    def spread(count: float, cost: Cost | None, over: int = workers) -> Cost:
        cost = cost or nothing
        return Cost(seconds=math.ceil(round(count) / over) * cost.seconds, size=count * cost.size)

    def plain(episodes: int, exported: int) -> list[Cost]:
        return [
            spread(episodes / share, attempt),
            spread(episodes, pilot.render),
            spread(exported, pilot.export, over=1),
        ]

    restyled = restyled_count(job)
    copies, replaced = restyled * recipe.craft.copies, 0 if recipe.craft.keep_plain else restyled
    simulate, render, export = plain(recipe.episodes, recipe.episodes + copies - replaced)
    stands_in = 0 if recipe.reference.path else recipe.reference.stand_in.episodes
    stand_in, restyle = plain(stands_in, stands_in), spread(copies, pilot.restyle)
    train = pilot.train or nothing
    seconds = {
        "start_up": pilot.start_up,
        "stand_in": sum(cost.seconds for cost in stand_in),
        "train": train.seconds / training_speed_up,
        "simulate": simulate.seconds,
        "render": render.seconds,
        "restyle": restyle.seconds,
        "export": export.seconds,
    }
    disk = {
        "attempts": simulate.size,
        "episodes": render.size + restyle.size,
        "dataset": export.size,
        "model": train.size,
        "stand_in": sum(cost.size for cost in stand_in),
    }
    return {key: s for key, s in seconds.items() if s}, {key: size for key, size in disk.items() if size}


def estimate_text(job: Job, pilot: Pilot, found: Estimate | None, workers: int) -> str:
    """The estimate, what it rests on and what it leaves out."""
    tried, accepted = len(pilot.verdicts), pilot.verdicts.count(None)
    reasons = ", ".join(f"{n} {reason}" for reason, n in Counter(filter(None, pilot.verdicts)).most_common())
    lines = [f"The pilot accepted {accepted} of {tried} attempts. Rejected: {reasons or 'none'}."]
    lines += advice_lines(pilot.advice)
    if not found:
        return "\n".join(lines) + (
            "\nSo the job's time and disk cannot be estimated, and it may never finish. "
            "Change the recipe's [scene], [setup] or [motion], or try more --attempts."
        )
    if 2 * accepted < tried:
        lines.append(
            "That is few. A wrong set-up, or a wrong size or stiffness of the object, is the usual cause."
        )
    uncounted = ["starting Ray", "preview.mp4", "the report"]
    if restyled_count(job):
        uncounted += (
            ["reading the reference's video", "the gate's retries"] if pilot.restyle else ["restyling"]
        )
    (quick, slow), (small, large) = found.seconds_range, found.disk_range
    lines += [
        f"{job.recipe.episodes} rollouts, from about {found.attempts} attempts, on {workers} idle "
        f"core{'s' * (workers > 1)} and no GPU:",
        f"  Time  about {duration(sum(found.seconds.values()))} ({duration(quick)} to {duration(slow)}): "
        + ", ".join(f"{stage.replace('_', '-')} {duration(s)}" for stage, s in found.seconds.items()),
        f"  Disk  about {disk_space(sum(found.disk.values()))} ({disk_space(small)} to {disk_space(large)}): "
        + ", ".join(f"{part}/ {disk_space(size)}" for part, size in found.disk.items()),
        f"This is rough: it scales up {len(pilot.attempts)} timed attempt{'s' * (tried > 2)} and one "
        "episode, so allow up to twice the time. The ranges cover only the yield, the attempts' spread and "
        "how training shares cores, and not cores that slow one another or other episodes' looks.",
        f"Not counted: {', '.join(uncounted)}.",
    ]
    return "\n".join(lines)
