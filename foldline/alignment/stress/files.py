"""Writing a sweep's record, table and plot."""

from collections.abc import Iterator
from pathlib import Path

from foldline.alignment.stress.record import Edge, Level, Sweep
from foldline.alignment.stress.sentences import reasons_text
from foldline.datasets import write_csv
from foldline.storage.atomic import new_file

TABLE, PLOT = "stress.csv", "stress.png"
_COLUMNS = (
    *("key", "unit", "side", "value", "level", "tried", "succeeded", "low", "high", "cause", "reasons"),
    *("other_succeeded", "other_verdicts", "apart_mm", "disagrees"),
)


def write_sweep(sweep: Sweep, folder: Path) -> None:
    """Write `stress.json`, `stress.csv` and `stress.png`."""
    from foldline.alignment.stress.figure import draw_sweep, plain_style  # matplotlib is slow to import

    rows = ([row.get(column) for column in _COLUMNS] for row in _rows(sweep))
    write_csv(folder / TABLE, _COLUMNS, rows)
    with plain_style(), new_file(folder / PLOT) as scratch:
        draw_sweep(sweep).savefig(scratch, dpi=130)
    sweep.save(folder)


def _rows(sweep: Sweep) -> Iterator[dict[str, object]]:
    for parameter in sweep.parameters:
        for edge in parameter.edges:
            rows = {probe.value: {"level": "probe", **probe.model_dump()} for probe in edge.probes}
            rows |= {level.value: _cells(edge, level) for level in edge.levels}
            for value in sorted(rows, reverse=edge.side == "below"):
                yield {"key": parameter.key, "unit": parameter.unit, "side": edge.side, **rows[value]}


def _cells(edge: Edge, level: Level) -> dict[str, object]:
    tally, second, last = level.tally, level.second, level.value == edge.last.value
    holds = edge.held and edge.held.value == level.value
    cells: dict[str, object] = {
        "value": level.value,
        "level": "holds" if holds else "collapsed" if edge.ending == "collapse" else "weakened",
        "tried": tally.tried,
        "succeeded": tally.succeeded,
        "low": round(tally.low, 3),
        "high": round(tally.high, 3),
        "cause": edge.cause if last else None,
        "reasons": reasons_text(tally),
    }
    if second:
        cells |= {
            "other_succeeded": second.tally.succeeded,
            "other_verdicts": second.other_verdicts,
            "apart_mm": second.apart_mm and round(second.apart_mm, 1),
            "disagrees": " and ".join(second.disagrees),
        }
    return cells
