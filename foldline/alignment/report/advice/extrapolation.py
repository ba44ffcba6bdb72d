"""Variation that steering was told to keep beyond the reference. It is no fault."""

from collections.abc import Sequence

import numpy as np

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.response import Response
from foldline.alignment.steering_record import Value
from foldline.settings import Settings


class Extrapolation(Settings):
    """One key that reaches beyond the reference on purpose."""

    key: str
    kept: Value
    fitted: Value
    descriptors: tuple[str, ...]
    """Those that it widens."""
    gaps: tuple[str, ...]
    """Those of them that the tests name, though every real value lies among the synthetic ones."""


def extrapolations(
    report: Findings, columns: Sequence[Descriptor], response: Response | None
) -> tuple[Extrapolation, ...]:
    """One for each key that the steering record says was kept wider."""
    steering, found = report.evidence.steering, []
    for move in steering.extrapolated if steering else ():
        widened = list(move.shown_by)
        for k, parameter in enumerate(response.parameters if response else ()):
            if response and parameter.key == move.key:
                widened += [columns[n].name for n in np.flatnonzero(response.shares(k) > 0.5).tolist()]
        named = [gap.descriptor.name for gap in report.gaps if gap.side != "between"]
        found.append(
            Extrapolation(
                key=move.key,
                kept=move.after,
                fitted=move.fitted,
                descriptors=tuple(dict.fromkeys(widened)),
                gaps=tuple(name for name in named if name in widened and spanned(report, name)),
            )
        )
    return tuple(found)


def spanned(report: Findings, name: str) -> bool:
    """Whether every real value of a descriptor lies within the range of the synthetic ones."""
    made, real = report.synthetic.column(name), report.real.column(name)
    slack = 0.05 * (np.nanmax(made) - np.nanmin(made))
    return bool(np.nanmin(made) - slack <= np.nanmin(real) and np.nanmax(real) <= np.nanmax(made) + slack)


def kept_keys(report: Findings) -> set[str]:
    """The parameters that `alignment.keep` names, or whose section it does."""
    generator, keep = report.evidence.generator, report.settings.keep
    parameters = generator.parameters if generator else ()
    return {each.key for each in parameters if any(f"{each.key}.".startswith(f"{key}.") for key in keep)}
