"""A generator whose answers are known: descriptors are simple functions of uniform draws."""

import numpy as np

from foldline.alignment.steering.space import Dimension, Setting, Space, Switch, Trial, table_of
from foldline.parameters import Parameter

NAMES = ("x", "y", "size", "pace", "delay", "idle")
SPACE = Space(
    (
        *(
            Dimension(parameter=Parameter(key=name, span=(0.0, 1.0), limits=(-10.0, 10.0)), step=1.0)
            for name in NAMES[:4]
        ),
        Dimension(parameter=Parameter(key="delay", span=(0.0, 0.0), limits=(0.0, 5.0)), step=1.0),
        Dimension(parameter=Parameter(key="idle", span=(0.0, 1.0), limits=(-10.0, 10.0)), step=1.0),
    ),
    (Switch(name="pattern", options=("plain", "dots", "print")),),
)
_DETAIL = {"plain": 0.0, "dots": 1.0, "print": 2.0}


def setting(pattern=("plain", "dots", "print"), **spans):
    rows = [spans.get(dimension.name, dimension.parameter.span) for dimension in SPACE.dimensions]
    return Setting(spans=np.array(rows, float), options=(pattern,))


class ToyWorld:
    """`idle` moves nothing. An attempt fails where `fails` says so."""

    def __init__(self, seed, fails=lambda draws: False):
        self.rng, self.fails, self.asked = np.random.default_rng(seed), fails, {}

    def __call__(self, name, settings):
        self.asked[name] = settings
        return [self.attempt(each) for each in settings]

    def attempt(self, setting):
        draws = dict(zip(NAMES, self.rng.uniform(*setting.spans.T).tolist(), strict=True))
        x, y, size, pace, delay, _ = draws.values()
        pattern = str(self.rng.choice(setting.options[0]))
        exact = {
            "grasps:left_x": x - size / 2,
            "grasps:right_x": x + size / 2,
            "grasps:y": y,
            "joints:elbow": np.hypot(x + 3, y + 3),
            "paths:speed": (size + 3) / (pace + 4) * 4,
            "timing:duration": pace,
            "sensors:lag": delay,
            "appearance:detail": _DETAIL[pattern],
        }
        measured = {name: float(value + self.rng.normal(0, 0.05)) for name, value in exact.items()}
        return Trial(
            draws={name: (value,) for name, value in draws.items()},
            picks={"pattern": pattern},
            rejected="failed" if self.fails(draws) else None,
            measured={} if self.fails(draws) else measured,
        )

    def episodes(self, setting, count):
        return table_of([self.attempt(setting) for _ in range(count)])
