"""Whether steering can reach a gap: some key that it moves is known to move that descriptor far enough."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.ranges import FURTHEST
from foldline.alignment.report.advice.response import Response
from foldline.alignment.statistics.pairing import Pair

# What the recipe may leave fixed, so that no slope shows: descriptors, a key, and the way that it moves them.
_LAWS = (
    ("appearance", "*_brightness", "sensors.camera.exposure", (-1, 1)),
    ("appearance", "*_warmth", "sensors.camera.white_balance", (-1, 1)),
    ("sensors", "*_noise", "sensors.camera.noise", (1,)),
    ("sensors", "*_sharpness", "sensors.camera.defocus", (-1,)),
    ("sensors", "*_repeated_frames", "sensors.camera.dropped", (1,)),
    ("timing", "idle_share", "motion.demos.waiting", (1,)),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Reach:
    """Of a report's steering. A run that has been steered already has none left."""

    report: Findings
    pair: Pair
    response: Response | None

    def closes(self, descriptor: Descriptor) -> bool:
        """Whether it can bring the middle of the synthetic values to the middle of the real ones."""
        n = self.pair.columns.index(descriptor)
        shift = float(
            np.nanmedian(self.pair.real.values[:, n]) - np.nanmedian(self.pair.synthetic.values[:, n])
        )
        way = int(np.sign(shift))
        if any(
            family == descriptor.family and fnmatchcase(descriptor.name, name) and way in ways
            for family, name, key, ways in _LAWS
            if key in self._keys
        ):
            return True
        return bool(way) and sum(self._travel(k, n, way) for k in self._parameters) >= abs(shift)

    def narrows(self, descriptor: Descriptor) -> bool:
        """Whether ranges that it moves make most of the synthetic values' variance."""
        n, response = self.pair.columns.index(descriptor), self.response
        wide = (k for k in self._parameters if response and np.ptp(response.parameters[k].span))
        return response is not None and sum(response.shares(k)[n] ** 2 for k in wide) > 0.5

    @property
    def _keys(self) -> frozenset[str]:
        evidence = self.report.evidence
        return evidence.generator.steered if evidence.generator and not evidence.steering else frozenset()

    @property
    def _parameters(self) -> list[int]:
        parameters = self.response.parameters if self.response else ()
        return [k for k, parameter in enumerate(parameters) if parameter.key in self._keys]

    def _travel(self, k: int, n: int, way: int) -> float:
        """How far parameter `k` moves descriptor `n` that way, within its limits and while linear."""
        assert self.response
        parameter, slope = self.response.parameters[k], float(self.response.slopes[k, n])
        room = abs(parameter.limits[slope * way > 0] - float(np.mean(parameter.span)))
        trusted = room if self.response.known[k, n] else min(room, FURTHEST * float(np.ptp(parameter.span)))
        return abs(slope) * trusted if slope else 0.0
