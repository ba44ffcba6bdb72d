"""A sweep in words."""

from foldline.alignment.stress.record import CAUSES, Edge, Level, OtherSolverResult, Sweep, Tally
from foldline.alignment.wording import counted, listed

_RELIABLE = 0.75  # Of the recipe's own attempts


def quantity(value: float, unit: str) -> str:
    """In full, so that it can be given to `--set`."""
    return f"{value:zg} {unit}".rstrip()


def reasons_text(tally: Tally) -> str:
    """`4 misaligned, 2 crumpled`."""
    return ", ".join(f"{count} {reason}" for reason, count in tally.reasons.items())


def edge_sentence(edge: Edge, unit: str, other_solver: str) -> str:
    """Where it holds, where and why it fails, and what the other solver makes of that."""
    held, last = edge.held, edge.last
    end = "its limit" if edge.ending == "limit" else "beyond which it costs too much"
    at = quantity(last.value, unit)
    if held and held.value == last.value:
        text = f"Holds to {at}, {end} ({last.tally})."
    else:
        text = (
            f"Holds to {quantity(held.value, unit)} ({held.tally})"
            if held
            else "Does not surely hold even at the recipe's own end"
        )
        why = f"{CAUSES[edge.cause]} ({reasons_text(last.tally)})" if edge.cause else ""
        if edge.ending == "collapse":
            text += f". Collapses by {at} ({last.tally}): {why}."
        else:
            text += f". Weakens to {last.tally} at {at}, {end}: {why}."
    return " ".join([text, *(_dispute(level, unit, other_solver) for level in edge.disputed)])


def _dispute(level: Level, unit: str, other_solver: str) -> str:
    second = level.second
    assert second
    ways = {
        "verdicts": f"{counted(second.other_verdicts, 'verdict')} differ, and {second.tally} succeed",
        "shapes": f"it settles {second.apart_mm or 0:.0f} mm away",
    }
    how = "; ".join(ways[way] for way in second.disagrees)
    return f"At {quantity(level.value, unit)} the {other_solver} solver disagrees: {how}."


def baseline_sentence(sweep: Sweep) -> str:
    """What every level is compared with."""
    second = sweep.baseline_second
    return (
        f"Inside the recipe's ranges, {sweep.baseline} attempts succeed, and every level repeats those "
        f"{len(sweep.attempts)}. By the {sweep.other_solver} solver, {second.tally} succeed{_apart(second)}."
    )


def _apart(second: OtherSolverResult) -> str:
    if second.apart_mm is None:
        return ""
    return f", and they settle {second.apart_mm:.1f} mm away (at most {second.most_apart_mm:.1f})"


def cautions(sweep: Sweep, crashed: int) -> tuple[str, ...]:
    """What to bear in mind."""
    second, found = sweep.baseline_second, []
    if sweep.baseline.succeeded < _RELIABLE * sweep.baseline.tried:
        found.append(
            f"Only {sweep.baseline} attempts succeed under the recipe itself. Where that is down to luck, "
            "any change loses some, and a level may fail to hold for no fault of its own."
        )
    if 2 * second.other_verdicts >= second.tally.tried:
        found.append(
            f"The solvers already give {second.other_verdicts} of {second.tally.tried} attempts different "
            "verdicts inside the recipe's ranges, so few levels can stand out for that."
        )
    inside = [
        parameter.key
        for parameter in sweep.parameters
        if any(edge.ending == "collapse" and edge.last.value in parameter.span for edge in parameter.edges)
    ]
    if inside:
        found.append(f"Success has collapsed by the end of the recipe's own range of {listed(inside)}.")
    if crashed:
        found.append(
            f"{counted(crashed, 'attempt')} crashed, and are counted as the solver's failures. "
            "The same command tries them again."
        )
    found.append(
        "All of this is simulated, one parameter at a time. The solvers share their forces and contact, "
        "so their agreement is weak evidence."
    )
    return tuple(found)


def headline(sweep: Sweep) -> str:
    """The whole sweep in one sentence."""
    edges = [edge for parameter in sweep.parameters for edge in parameter.edges]
    fallen = sum(edge.ending == "collapse" for edge in edges)
    disputed = sum(bool(edge.disputed) for edge in edges)
    return (
        f"Success collapses in {fallen} of {counted(len(edges), 'direction')}, and the solvers disagree in "
        f"{disputed} ({counted(sweep.rollouts, 'simulated rollout')})."
    )


def summary(sweep: Sweep) -> str:
    """For the terminal."""
    lines = [headline(sweep), baseline_sentence(sweep), ""]
    for parameter in sweep.parameters:
        lines.append(f"{parameter.key}, {range_text(parameter.span, parameter.unit)} in the recipe")
        lines += [f"  {edge.side:<6} {edge.sentence}" for edge in parameter.edges]
    if sweep.observations:
        lines += ["", "What would show the simulator to be wrong, with all else as in the recipe:"]
        lines += [f"  {number}. {one.sentence}" for number, one in enumerate(sweep.observations, 1)]
    else:
        lines += ["", "These parameters gave no prediction that a ruler and scales could test."]
    return "\n".join([*lines, "", *(f"Warning: {warning}" for warning in sweep.warnings)])


def range_text(span: tuple[float, float], unit: str) -> str:
    """`0.4 to 0.7 m`, or the one value."""
    return ("" if span[0] == span[1] else f"{span[0]:zg} to ") + quantity(span[1], unit)
