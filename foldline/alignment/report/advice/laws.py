"""Keys that a recipe usually leaves fixed or off, and that move one descriptor by a known law."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import wasserstein_distance

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.pictures import PATCH_SIDE
from foldline.alignment.descriptors.table import Descriptors
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.ranges import LEAST_RELIEF, rounded
from foldline.alignment.report.advice.step import Step, flags, setting
from foldline.alignment.statistics.gaps import Gap
from foldline.alignment.wording import capitalised
from foldline.parameters import Parameter

_GAMMA, _TOE = 2.4, 5.5  # sRGB's curve, with its offset in % of full scale
_LUMA_NOISE = 0.67 * 100 / 255  # % of grey for one level of noise in each of red, green and blue


@dataclass(frozen=True, kw_only=True)
class Law:
    """`read` takes the descriptors `names` to a quantity that rises by as much as the key's `power` does."""

    key: str
    names: tuple[str, ...]
    """The first is the one that it moves."""
    read: Callable[..., Floats]
    power: int = 1
    widens: bool = False
    """Whether the descriptor is steady enough that its spread between episodes can be matched too."""

    def of(self, table: Descriptors) -> Floats:
        """For each episode that has them."""
        values = self.read(*table.columns_named(self.names).T)
        return np.asarray(values[np.isfinite(values)])


def camera_laws(camera: str, side: float) -> list[Law]:
    """For the faults in `sim1.sensors`, and pictures that are about `side` pixels across."""
    key, light, pixels = f"sensors.cameras.{camera}", f"{camera}_brightness", max(side / PATCH_SIDE, 1)

    def stops(difference: Floats, brightness: Floats) -> Floats:
        return np.asarray(_GAMMA / np.log(2) * difference / (brightness + _TOE))

    def blur(sharpness: Floats) -> Floats:
        """The variance of a Gaussian edge that one more pixel of blur flattens by that much."""
        kept = (1 - np.clip(sharpness, 1, 99) / 100) ** (8 / 3)
        return np.asarray(kept / (1 - kept) * pixels**2)

    return [
        Law(key=f"{key}.exposure", names=(light,), read=lambda b: _GAMMA * np.log2(b + _TOE), widens=True),
        Law(key=f"{key}.white_balance", names=(f"{camera}_warmth", light), read=stops, widens=True),
        Law(key=f"{key}.tint", names=(f"{camera}_greenness", light), read=stops, widens=True),
        Law(key=f"{key}.dropped", names=(f"{camera}_repeated_frames",), read=lambda share: share / 100),
        Law(key=f"{key}.defocus", names=(f"{camera}_sharpness",), read=blur, power=2),
        Law(
            key=f"{key}.noise",
            names=(f"{camera}_noise",),
            read=lambda n: (n * pixels / _LUMA_NOISE) ** 2,
            power=2,
        ),
    ]


def waiting_law(synthetic: Descriptors) -> Law:
    """The hands rest for that share of the first and the last move. Rests that those had are only moved."""
    names = ["duration", "hold_time", "idle_share"]
    duration, held, idle = np.nan_to_num(synthetic.columns_named(names)).mean(axis=0)
    moves = max((1 - held / duration if 0 < held < duration else 0.5) - idle / 100, 0.1)
    return Law(key="motion.demos.waiting", names=("idle_share",), read=lambda idle: idle / 100 / moves)


def law_steps(report: Findings, gaps: Sequence[Gap]) -> Iterator[Step]:
    """A step for each gap that its key would narrow. Values are read from any fitting episodes."""
    generator, fitting = report.evidence.generator, report.evidence.fitting
    if not generator:
        return
    parameters = {one.key: one for one in (*generator.parameters, *generator.camera_parameters)}
    laws = [law for camera, side in generator.camera_sides.items() for law in camera_laws(camera, side)]
    usable = {law.names[0]: law for law in (*laws, waiting_law(report.synthetic)) if law.key in parameters}
    for gap in gaps:
        if law := usable.get(gap.descriptor.name):
            made, basis, real = map(law.of, (report.synthetic, fitting or report.real, report.real))
            if min(map(len, (made, basis, real))) > 1:
                yield from _step(gap, law, parameters[law.key], made, basis, real, from_scored=not fitting)


def _step(
    gap: Gap, law: Law, parameter: Parameter, made: Floats, basis: Floats, real: Floats, *, from_scored: bool
) -> Iterator[Step]:
    old = np.array(parameter.span) ** law.power
    wider = np.sqrt(3 * max(basis.var() - made.var(), 0) + np.ptp(old) ** 2 / 4) - np.ptp(old) / 2
    wanted = old + basis.mean() - made.mean() + law.widens * wider * np.array([-1, 1])
    span = rounded(np.clip(wanted, *np.power(parameter.limits, law.power)) ** (1 / law.power), parameter)
    new = np.array(span) ** law.power
    added = np.sqrt(max(np.ptp(new) ** 2 - np.ptp(old) ** 2, 0)) * law.widens
    spread = added * np.random.default_rng(0).permutation(np.linspace(-0.5, 0.5, len(made)))
    before, after = (wasserstein_distance(each, real) for each in (made, made + (new - old).mean() + spread))
    if after < (1 - LEAST_RELIEF) * before:
        settings = (setting(parameter, span),)
        yield Step(
            kind="set",
            title=capitalised(gap.descriptor.label),
            finding=gap.sentence,
            advice=f"Set {parameter.key} to [{span[0]:g}, {span[1]:g}].",
            gaps=(gap.descriptor.name,),
            settings=settings,
            command=flags(settings),
            from_scored=from_scored,
            relief=round(1 - after / before, 2),
        )
