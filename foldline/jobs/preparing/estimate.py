"""A whole job's time and disk, scaled up from a pilot."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.stats import beta

from foldline.jobs.job import Job
from foldline.jobs.preparing.pilot import Cost, Pilot, restyled_count
from foldline.sim1.tasks import advice_lines

_TRAINING_THREADS = 8  # The most that a job trains with
_CONFIDENCE = 0.8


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
        f"  Time  about {_duration(sum(found.seconds.values()))} ({_duration(quick)} to {_duration(slow)}): "
        + ", ".join(f"{stage.replace('_', '-')} {_duration(s)}" for stage, s in found.seconds.items()),
        f"  Disk  about {_bytes(sum(found.disk.values()))} ({_bytes(small)} to {_bytes(large)}): "
        + ", ".join(f"{part}/ {_bytes(size)}" for part, size in found.disk.items()),
        f"This is rough: it scales up {len(pilot.attempts)} timed attempt{'s' * (tried > 2)} and one "
        "episode, so allow up to twice the time. The ranges cover only the yield, the attempts' spread and "
        "how training shares cores, and not cores that slow one another or other episodes' looks.",
        f"Not counted: {', '.join(uncounted)}.",
    ]
    return "\n".join(lines)


def _two_figures(value: float, units: list[tuple[float, str]]) -> str:
    size, name = next((unit for unit in units if value >= unit[0]), units[-1])
    return f"{float(f'{value / size:.2g}'):g} {name}"


def _duration(seconds: float) -> str:
    return _two_figures(seconds, [(86400, "days"), (3600, "h"), (60, "min"), (1, "s")])


def _bytes(size: float) -> str:
    return _two_figures(size, [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")])
