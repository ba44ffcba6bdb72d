"""An evaluation as text."""

from collections.abc import Iterator

from foldline.alignment.wording import counted
from foldline.evaluation.comparing.conditions import COMPARISONS
from foldline.evaluation.comparing.record import Evaluation, Interval


def percent(rate: Interval | None) -> str:
    """`87% (79 to 93)`."""
    return f"{rate.value:.0%} ({100 * rate.low:.0f} to {100 * rate.high:.0f})" if rate else "no rollouts"


def points(gain: Interval) -> str:
    """`+12 (-3 to +25)`. A bound just under 0 keeps its sign, so that the interval is seen to hold 0."""
    return f"{100 * gain.value:+z.0f} ({100 * gain.low:+.0f} to {100 * gain.high:+.0f})"


def lines(evaluation: Evaluation) -> Iterator[str]:
    """Every figure, with its interval."""
    protocol, main = evaluation.protocol, COMPARISONS[evaluation.protocol.policy].main

    def row(*cells: str) -> str:
        return f"  {cells[0]:35}{cells[1]:22}{cells[2]}"

    yield f"{evaluation.label} Intervals are at 95%."
    yield (
        f"Success over {counted(protocol.seeds, 'training seed')}, from "
        f"{counted(protocol.rollouts, 'start')} each inside and outside the demonstrations' range:\n"
    )
    yield row("", "inside", "outside")
    for name, title in evaluation.titles.items():
        yield row(
            title, percent(evaluation.rates[name]["inside"]), percent(evaluation.rates[name]["outside"])
        )
    if evaluation.gains:
        yield "\nPoints gained by:"
    for name, gain in evaluation.gains.items():
        yield row(name, points(gain.inside), points(gain.outside))
    if evaluation.sizes:
        yield "\nAgainst the number of aligned episodes:"
    for size in evaluation.sizes:
        yield row(str(size.episodes), percent(size.inside), percent(size.outside))
    for region, worth in evaluation.worth.items():
        yield f"  {region.capitalize()}: {worth.sentence}"
    if not (test := evaluation.envelope):
        if main in evaluation.rates:
            yield "\nThere are too few episodes for a validity envelope."
        return
    yield f"\n{evaluation.titles[main]}, by whether the start lay in the data's validity envelope:"
    for side, rate in (("in it", test.inside), ("out of it", test.outside)):
        yield row(side, percent(rate), counted(rate.tried, "rollout") if rate else "")
    if test.difference:
        yield row("difference", points(test.difference), "")
    if area := test.auroc:
        yield row("AUROC for failure", f"{area.value:.2f} ({area.low:.2f} to {area.high:.2f})", "")
