"""LeRobot's calibration files for arms of Feetech servos, wherever they were put in a dataset's folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError, model_validator

from foldline import limits
from foldline.errors import BadInput
from foldline.real2sim.joints.matching import SIDES, arm_words, side_of, words
from foldline.storage.files import first_fault, read_json
from foldline.storage.folder import Folder, fetched

_PLACES = ("", "meta", "config", "configs", ".cache", ".cache/huggingface/lerobot")
_DEEPEST = 3  # As in calibration/robots/so101_follower/ID.json
_NOT_CALIBRATION = {"stats.json", "modality.json", "foldline.json", "sampled_stats.json"}
_LEADERS = {"leader", "teleop", "teleoperator", "teleoperators"}


class Motor(BaseModel, frozen=True, allow_inf_nan=False):
    """One servo, in ticks. Files from before LeRobot's PR 777 have no range."""

    drive_mode: int = 0
    """1 if it turns the other way."""
    homing_offset: float = 0
    range_min: float | None = None
    range_max: float | None = None

    @model_validator(mode="after")
    def _has_travel(self) -> "Motor":
        if self.range_min is not None and (self.range_max is None or self.range_max <= self.range_min):
            raise ValueError("range_max must be above range_min")
        return self

    @property
    def range(self) -> tuple[float, float] | None:
        """Its least and greatest reading."""
        return None if self.range_min is None or self.range_max is None else (self.range_min, self.range_max)


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """One arm's."""

    file: str
    label: frozenset[str]
    """The words of its path and of the keys that it is under, which may say whose it is."""
    motors: tuple[Motor, ...]
    """From the base outwards, with the gripper last."""

    @property
    def is_old(self) -> bool:
        """Whether it is from before PR 777, when zero was the arm stretched out level."""
        return all(motor.range is None for motor in self.motors)


def read_calibrations(folder: Folder | None, motors: int) -> list[Calibration]:
    """Every follower arm's that has so many `motors`."""
    found = []
    for path in _paths(folder) if folder else ():
        assert folder
        try:
            if not (file := folder.find(path)):
                continue
            limits.SETTINGS.check(file.size, file.name)
            with fetched(file) as local:
                fields = read_json(local)
        except BadInput:
            if "calib" in path.lower():
                raise
            continue  # Nothing says that it is meant for us.
        for label, arm in _arms(fields, frozenset(words(path))):
            if len(arm) == motors and not label & _LEADERS:
                try:
                    checked = TypeAdapter(dict[str, Motor]).validate_python(arm)
                except ValidationError as error:
                    raise BadInput(
                        f"{file.name}: {first_fault(error)}. Correct it, or take it out."
                    ) from error
                found.append(Calibration(file=path, label=label, motors=tuple(checked.values())))
    return found


def calibration_by_arm(
    found: Sequence[Calibration], arms: Sequence[Sequence[str]]
) -> list[Calibration | None]:
    """For each arm's columns, left first, the calibration that is named as they are, if just one is."""
    if len(arms) == 1:
        return [found[0] if len({each.motors for each in found}) == 1 else None]
    chosen: list[Calibration | None] = []
    for side, own, other in zip(SIDES, arms, arms[::-1], strict=True):
        marks = [arm_words(own, other), {side_of(own[-1]) or side}]
        named = next(filter(None, ([each for each in found if each.label & mark] for mark in marks)), [])
        chosen.append(named[0] if len({each.motors for each in named}) == 1 else None)
    return [None, None] if chosen[0] is chosen[1] else chosen


def _paths(folder: Folder) -> Iterator[str]:
    def within(path: str, depth: int) -> Iterator[str]:
        for name in sorted(folder.children(path)):
            below = f"{path}/{name}".lstrip("/")
            if name.lower().endswith(".json"):
                yield from [below] * (name not in _NOT_CALIBRATION and not name.startswith("."))
            elif "calib" in below.lower() and depth < _DEEPEST:
                yield from within(below, depth + 1)

    for place in _PLACES:
        if not place or place.partition("/")[0] in folder.children():
            yield from within(place, 0)


def _arms(
    fields: Mapping[str, Any], label: frozenset[str], depth: int = 0
) -> Iterator[tuple[frozenset[str], dict[str, Any]]]:
    """Motors by name for each arm in a file, which may hold several under keys or behind prefixes."""
    names, offsets, modes = (fields.get(key) for key in ("motor_names", "homing_offset", "drive_mode"))
    if isinstance(names, list) and isinstance(offsets, list) and isinstance(modes, list):
        rows = zip(names, offsets, modes, strict=False)
        yield label, {str(name): {"homing_offset": offset, "drive_mode": mode} for name, offset, mode in rows}
        return
    tables = {key: value for key, value in fields.items() if isinstance(value, dict)}
    motors = {key: table for key, table in tables.items() if "range_min" in table}
    for side in dict.fromkeys(map(side_of, motors)):
        own = [name for name in motors if side_of(name) == side]
        if all(isinstance(motors[name].get("id"), int) for name in own):
            own.sort(key=lambda name: motors[name]["id"])
        yield label | ({side} if side else set()), {name: motors[name] for name in own}
    for key in tables if depth < _DEEPEST and not motors else ():
        yield from _arms(tables[key], label.union(words(key)), depth + 1)
