"""Lines of points."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import Indices, dots, norms, unit


def chains(ends: Indices, breaks: Iterable[int] = ()) -> list[Indices]:
    """The edges `ends` [N, 2] as runs of vertices between junctions or `breaks`. A loop ends at its start."""
    onward: dict[int, list[int]] = defaultdict(list)
    for a, b in ends.tolist():
        onward[a].append(b)
        onward[b].append(a)
    junctions = {vertex for vertex, others in onward.items() if len(others) != 2}.union(breaks)
    found = []
    for start in [*sorted(junctions), *onward]:
        while onward[start]:
            chain = [start]
            while len(chain) == 1 or (chain[-1] != start and chain[-1] not in junctions):
                chain.append(onward[chain[-1]].pop())
                onward[chain[-1]].remove(chain[-2])
            found.append(np.array(chain))
    return found


def resampled(line: Floats, step: float) -> Floats:
    """Points at most `step` apart along the polyline `line` [N, 3]."""
    along = distances(line)
    return points_at(line, np.linspace(0, along[-1], int(along[-1] / step) + 2))


def distances(line: Floats) -> Floats:
    """[N] how far along the line each point is."""
    return np.append(0, np.cumsum(norms(np.diff(line, axis=0))))


def points_at(line: Floats, wanted: Floats) -> Floats:
    """The points that are `wanted` [M] along the line."""
    along = distances(line)
    return np.column_stack([np.interp(wanted, along, column) for column in line.T])


def turns(line: Floats, reach: float) -> Floats:
    """[N] radians that the polyline turns at each point, seen from `reach` before and after it."""
    along = distances(line)
    period = along[-1] if (line[0] == line[-1]).all() else np.inf
    before, after = (
        points_at(line, s if period == np.inf else s % period) for s in (along - reach, along + reach)
    )
    return np.arccos(np.clip(dots(unit(line - before), unit(after - line)), -1, 1))
