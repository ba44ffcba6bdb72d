"""Noticing what no call reports: nodes that come and go, and calls that hang."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from foldline.jobs.execution.crew import Call

_ANSWER_TIME = 120.0  # s. Ray takes up to a minute to declare a silent node dead.
_FIRST = 12 * 3600.0  # s for a call, until one of its kind has ended
_LEAST, _TIMES_THE_LONGEST = 600.0, 20


class Nodes:
    """The cluster's living nodes, as last seen."""

    def __init__(self, ray: Any, note: Callable[[str], None]) -> None:
        self._ray, self._note = ray, note
        self._known: dict[str, str] | None = None
        self.resources: Counter[str] = Counter()

    def look(self) -> None:
        """Count their resources again, and say which have left or joined."""
        alive = [node for node in self._ray.nodes() if node["Alive"]]
        now = {node["NodeID"]: f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})" for node in alive}
        before, self._known, self.resources = now if self._known is None else self._known, now, Counter()
        for node in alive:
            self.resources.update({kind: int(count) for kind, count in node["Resources"].items()})
        for nodes, other, verb in ((before, now, "is gone"), (now, before, "has joined")):
            for node in nodes.keys() - other.keys():
                self._note(f"The node {nodes[node]} {verb}. The cluster has {self.resources['CPU']} CPUs.")

    def answers(self, node: str) -> bool:
        """Whether it is alive. A call on it fails well before Ray lists it as dead, so this asks it."""
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(node, soft=False)
        probe = self._ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there)(lambda: True)
        try:
            return bool(self._ray.get(probe.remote(), timeout=_ANSWER_TIME))
        except self._ray.exceptions.RayError:
            return False


class Deadlines:
    """How long a call may run: `fixed` seconds, or else far longer than its kind has needed."""

    def __init__(self, fixed: float | None, first: Mapping[Callable[..., Any], float]) -> None:
        self._fixed, self._first, self._longest = fixed, first, dict[tuple[object, str], float]()

    def ended(self, call: Call, device: str) -> None:
        """Learn from one that succeeded."""
        kind = call.function, device
        self._longest[kind] = max(self._longest.get(kind, 0), time.monotonic() - call.began)

    def limit(self, call: Call, device: str) -> float:
        """In s."""
        if self._fixed:
            return self._fixed
        if (longest := self._longest.get((call.function, device))) is None:
            return self._first.get(call.function, _FIRST)
        return max(_LEAST, _TIMES_THE_LONGEST * longest)
