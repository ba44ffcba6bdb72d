"""What a worker is sent in order to restyle, and what it keeps loaded between calls."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from foldline.craft import CraftSettings
from foldline.craft.action_check import ActionCheck
from foldline.craft.backend import Brief, Painter
from foldline.craft.backends import backend_for
from foldline.jobs.execution.parcel import Parcel, pack, unpack
from foldline.jobs.generating.plan import Stream, random_numbers


@dataclass(frozen=True, kw_only=True)
class Kit:
    """The same for every copy in a job."""

    settings: CraftSettings
    model: Parcel
    threads: int
    actions: Parcel | None = None

    @classmethod
    def pack(cls, settings: CraftSettings, model: Path, cores: int) -> Self:
        """A large back end on the CPU has the only worker, and so all the `cores`."""
        backend = backend_for(settings)
        alone = backend.large and backend.device == "cpu"
        actions = pack(Path(settings.actions)) if settings.actions else None
        return cls(settings=settings, model=pack(model), threads=cores if alone else 1, actions=actions)


@dataclass(frozen=True, kw_only=True)
class Order:
    """One restyled copy of one rollout or episode."""

    kit: Kit
    index: int
    copy: int
    seed: int
    """The job's."""
    thing: str = ""

    def brief(self, task: str) -> Brief:
        """For its first try. The seed does not depend on how many copies or episodes there are."""
        seeds = random_numbers(self.seed, self.index, Stream.STYLE).integers(2**62, size=self.copy + 1)
        return Brief(seed=int(seeds[-1]), task=task, thing=self.thing, threads=self.kit.threads)


@dataclass(frozen=True, kw_only=True, eq=False)
class Easel:
    """A kit, loaded."""

    kit: Kit
    paint: Painter
    action_check: ActionCheck | None

    @classmethod
    def load(cls, kit: Kit, scratch: Path) -> Self:
        """`scratch` is not needed afterwards."""
        check = None
        if kit.actions:
            check = ActionCheck(unpack(kit.actions, scratch / "actions"), kit.settings.max_disagreement)
        paint = backend_for(kit.settings).load(unpack(kit.model, scratch / "model"))
        return cls(kit=kit, paint=paint, action_check=check)
