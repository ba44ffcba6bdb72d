"""Adversarial alignment of a generator, in rounds: run pilots, refit, propose, and let physics verify."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldline.alignment.arrays import Mask
from foldline.alignment.assessment import assess
from foldline.alignment.descriptors.table import UMBRELLAS, Descriptor, Descriptors
from foldline.alignment.envelope.coverage import cover, precision
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.settings import AlignmentSettings
from foldline.alignment.statistics.energy import Scale, energy_distance
from foldline.alignment.statistics.pairing import pair_up
from foldline.alignment.steering.proposal import Proposal, propose
from foldline.alignment.steering.space import Setting, Space, Trial, accepted, table_of
from foldline.alignment.steering.surrogate import Surrogate
from foldline.alignment.steering_record import Closeness, Round, Score
from foldline.errors import BadInput, FellShort

ALL = "all"


Simulate = Callable[[str, Sequence[Setting]], list[Trial]]
"""From a batch's name and a setting for each of its attempts, to those attempts."""

FEWEST_ACCEPTED = 8
"""In a batch, for its distance to mean anything."""
_RISKED, _FEW = 0.35, 4
"""An exploring attempt widens this share of the risky ranges, or this many. With all wide, most fail."""
_NEAR_ENOUGH = 0.1
"""Of the best round's gain. A later round that is this near to it has seen more, and is taken instead."""


def score(
    before: Descriptors, after: Descriptors, fitting: Descriptors, scoring: Descriptors, level: float = 0.05
) -> dict[str, Score]:
    """By family, umbrella and `ALL`, of those that can be compared. The scale owes nothing to `after`."""
    families = list(dict.fromkeys(column.family for column in before.columns))
    parts = {ALL: families, **UMBRELLAS, **{name: [name] for name in families if name not in UMBRELLAS}}
    scores = {}
    for name, members in parts.items():
        names = {column.name for column in before.columns if column.family in members}
        first, last, real, goal = (_only(table, names) for table in (before, after, fitting, scoring))
        try:
            scale = Scale.of(first, goal)
            found = [_closeness(table, goal, scale, level) for table in (first, last)]
        except BadInput:  # One side cannot speak to this family.
            continue
        try:
            scores[name] = Score(before=found[0], after=found[1], real=_closeness(real, goal, scale, level))
        except BadInput:
            scores[name] = Score(before=found[0], after=found[1], real=Closeness())
    return scores


def _only(table: Descriptors, names: set[str]) -> Descriptors:
    kept = [n for n, name in enumerate(table.names) if name in names]
    return replace(table, columns=tuple(table.columns[n] for n in kept), values=table.values[:, kept])


def _closeness(table: Descriptors, goal: Descriptors, scale: Scale, level: float) -> Closeness:
    rng = np.random.default_rng(0)
    pair = pair_up(table, goal, rng)[0]
    coverage = cover(Envelope.around(pair.synthetic, pair.columns, level, rng), pair.real)
    return Closeness(
        distance=energy_distance(table, goal, scale),
        coverage=coverage.value if coverage else None,
        precision=precision(pair, rng),
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Step:
    """A setting, and the attempts that were drawn from exactly it."""

    setting: Setting
    trials: list[Trial]
    round: Round


@dataclass(frozen=True, kw_only=True, eq=False)
class Steered:
    """How the rounds went. The first step is the recipe as it was given."""

    steps: tuple[Step, ...]
    chosen: int
    shown_by: dict[str, list[Descriptor]]
    """By dimension or switch, what it moves."""
    note: str = ""


def steer(
    space: Space,
    real: Descriptors,
    simulate: Simulate,
    *,
    rounds: int,
    rollouts: int,
    seed: int = 0,
    settings: AlignmentSettings | None = None,
) -> Steered:
    """Move `space` towards `real`. It takes a batch of `rollouts` attempts, and two more for each round."""
    rng, first = np.random.default_rng(seed), simulate("round 0", [space.start] * rollouts)
    if len(accepted(first)) < FEWEST_ACCEPTED:
        raise FellShort(
            f"Only {len(accepted(first))} of {rollouts} attempts succeeded, and steering needs "
            f"{FEWEST_ACCEPTED} to learn from. Mend the recipe's [scene] or [setup], or raise --rollouts, "
            "and give a new --out."
        )
    before = table_of(first)
    columns, scale = _well_known(before, real, rng), Scale.of(real, before)
    goal = np.column_stack([real.column(column.name) for column in columns])

    def step(setting: Setting, trials: list[Trial], proposal: Proposal | None = None) -> Step:
        enough = len(accepted(trials)) >= FEWEST_ACCEPTED
        stopped = proposal.stopped.any(axis=1) if proposal else np.zeros(len(space.dimensions), bool)
        figures = Round(
            attempted=len(trials),
            accepted=len(accepted(trials)),
            distance=energy_distance(table_of(trials), real, scale) if enough else None,
            predicted=energy_distance(_table(proposal, columns), real, scale) if proposal else None,
            abstained=tuple(space.dimensions[n].name for n in np.flatnonzero(stopped)),
        )
        return Step(setting=setting, trials=trials, round=figures)

    steps = [step(space.start, first)]
    report = assess(before, real, settings or AlignmentSettings(), seed=seed)
    if not (report.differs_anywhere or report.gaps):
        note = "No difference was detected from the fitting episodes, so steering would only follow noise."
        return Steered(steps=tuple(steps), chosen=0, shown_by={}, note=note)

    present, batches, stopped = steps[0], [first], np.ones((len(space.dimensions), 2), bool)
    for number in range(1, rounds + 1):
        exploring = [_explored(space, present.setting, stopped, rng) for _ in range(rollouts)]
        batches.append(simulate(f"round {number} exploring", exploring))
        surrogate = Surrogate.fit(space, batches, present.trials, columns)
        proposal = propose(surrogate, present.setting, goal, rng)
        batches.append(simulate(f"round {number}", [proposal.setting] * rollouts))
        steps.append(step(proposal.setting, batches[-1], proposal))
        if _is_viable(steps[-1], steps[0]):
            present, stopped = steps[-1], proposal.stopped

    x = surrogate.inputs.of(accepted([trial for batch in batches for trial in batch]))
    shown_by = {owner.name: surrogate.shown_by(owner.name, x) for owner in surrogate.inputs.owners}
    chosen = _choose(steps)
    note = "" if chosen else "No round came nearer to the fitting episodes at a fair yield."
    return Steered(steps=tuple(steps), chosen=chosen, shown_by=shown_by, note=note)


def _well_known(pilots: Descriptors, real: Descriptors, rng: np.random.Generator) -> tuple[Descriptor, ...]:
    """The shared descriptors that most episodes on each side have, as the pilots name them."""
    shared = {column.name for column in pair_up(pilots, real, rng)[0].columns}
    return tuple(
        column
        for column in pilots.columns
        if column.name in shared
        and all(np.isfinite(side.column(column.name)).mean() > 0.5 for side in (pilots, real))
    )


def _table(proposal: Proposal, columns: tuple[Descriptor, ...]) -> Descriptors:
    names = tuple(map(str, range(len(proposal.imagined))))
    return Descriptors(episodes=names, groups=names, columns=columns, values=proposal.imagined)


def _explored(space: Space, present: Setting, far: Mask, rng: np.random.Generator) -> Setting:
    """Wider than the present setting, and most at the `far` ends, so that the surrogate sees more."""
    reach = np.where(far, 1.25, 0.4) * space.steps * (-1, 1)
    share = max(_RISKED, _FEW / max(sum(dimension.risky for dimension in space.dimensions), 1))
    widened = np.array([not dimension.risky or rng.random() < share for dimension in space.dimensions], bool)
    return replace(space.start, spans=space.clipped(present.spans + widened.reshape(-1, 1) * reach))


def _is_viable(step: Step, first: Step) -> bool:
    return step.round.distance is not None and 2 * step.round.accepted >= first.round.accepted


def _choose(steps: Sequence[Step]) -> int:
    distances = {n: step.round.distance or 0.0 for n, step in enumerate(steps) if _is_viable(step, steps[0])}
    least = min(distances.values())
    return max(n for n, value in distances.items() if value <= least + _NEAR_ENOUGH * (distances[0] - least))
