"""Calls on long-lived Ray actors, tried again when a worker or a node dies or hangs."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self

from foldline.cluster.actors import ActorGroup, Call, Failure, Hooks, actor_class
from foldline.cluster.services import Service
from foldline.cluster.session import local_cores, ray_session
from foldline.errors import BadInput, FellShort

_ANSWER_TIME = 120.0  # s. Ray takes up to a minute to declare a silent node dead.
_FIRST = 12 * 3600.0  # s for a call, until one of its kind has ended
_LEAST, _TIMES_THE_LONGEST = 600.0, 20


TRIES = 3
GO_ON = "The work so far is kept: mend the cause and run the same command again."
_MOST_TRIES = 10  # With those on nodes that died, since a call may be what kills them
_LOOK_EVERY, _LONG_WAIT, _CLOSING_TIME = 2.0, 60.0, 30.0  # s


class Nodes:
    """The cluster's living nodes, as last seen."""

    def __init__(self, ray: Any, note: Callable[[str], None]) -> None:
        self._ray, self._note = ray, note
        self._known: dict[str, str] | None = None
        self.resources: Counter[str] = Counter()
        self.with_gpus: list[tuple[int, int]] = []
        """The cores and the GPUs of each that has any."""

    def look(self) -> None:
        """Count their resources again, and say which have left or joined."""
        alive = [node for node in self._ray.nodes() if node["Alive"]]
        now = {node["NodeID"]: f"{node['NodeManagerAddress']} ({node['NodeID'][:8]})" for node in alive}
        before, self._known, self.resources = now if self._known is None else self._known, now, Counter()
        for node in alive:
            self.resources.update({kind: int(count) for kind, count in node["Resources"].items()})
        counts = [
            (int(node["Resources"].get("CPU", 0)), int(node["Resources"].get("GPU", 0))) for node in alive
        ]
        self.with_gpus = [(cores, gpus) for cores, gpus in counts if gpus]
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


@dataclass(frozen=True, kw_only=True)
class Crash:
    """A call that failed on every try."""

    error: str


class Refused(BadInput):
    """What a worker raised, in the call with `key`. The pool can go on."""

    key: int


class Pool:
    """Workers on a cluster that is started or joined only when there is work for it.

    A try that runs for `timeout` seconds is killed. By default that is learnt: see `Deadlines`.
    """

    def __init__(
        self,
        workers: int | None,
        address: str | None,
        hooks: Hooks | None = None,
        *,
        timeout: float | None = None,
        note: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._workers, self._address, self._hooks, self._note = workers, address, hooks or Hooks(), note
        self._stack, self._deadlines = ExitStack(), Deadlines(timeout, self._hooks.first_limits)
        self._ray: Any = None
        self._actor_groups: list[ActorGroup] = []
        """The device's and then, if workers share it, the CPU's."""
        self._services: list[Service] = []
        self._lost = 0  # Workers that failed on a shared device, and whose cores now work without it
        self._known_gpus = 0
        self._most: int | None = None
        self._crashes: deque[tuple[int, Crash]] = deque()
        self._looked = self._stalled_since = 0.0
        self.cpu_seconds: Counter[str] = Counter()
        """What the workers that have been closed spent, by kind of work."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._stack:
            if error is None or isinstance(error, Exception):
                self.retire()
            for service in self._services:
                self._ray.kill(service.handle)

    @property
    def is_local(self) -> bool:
        """Whether its workers are on this machine."""
        return not self._address

    @property
    def cores(self) -> int:
        """How many of this machine's cores the job may use."""
        return min(self._workers or local_cores(), local_cores())

    @property
    def size(self) -> int:
        """How many calls run at once."""
        self._connect()
        return sum(actor_group.limit for actor_group in self._actor_groups)

    @property
    def busy(self) -> int:
        """Calls that `take` has yet to give back."""
        return sum(actor_group.busy for actor_group in self._actor_groups) + len(self._crashes)

    @property
    def full(self) -> bool:
        """Whether `submit` must wait for a `take`."""
        return bool(self._actor_groups) and all(group.busy >= group.limit for group in self._actor_groups)

    @property
    def has_idle(self) -> bool:
        """Whether a call would begin at once, with no worker to start."""
        return any(actor_group.has_idle for actor_group in self._actor_groups[:1])

    def submit(self, key: int, function: Callable[..., Any], *arguments: Any) -> None:
        """Call a function in a worker. `take` gives its result back with `key`."""
        self._connect()
        groups = [group for group in self._actor_groups if group.limit]
        chosen = next((group for group in groups if group.busy < group.limit), groups[0])
        chosen.waiting.append(Call(key=key, function=function, arguments=arguments))
        chosen.dispatch()

    def each(
        self, function: Callable[..., Any], calls: Iterable[tuple[int, tuple[Any, ...]]]
    ) -> Iterator[tuple[int, Any]]:
        """Submit each key's arguments as workers come free, and give what `take` does as they end."""
        for key, arguments in calls:
            ended = []
            while self.full:
                ended.append(self.take())
            self.submit(key, function, *arguments)
            yield from ended
        while self.busy:
            yield self.take()

    def count(self, resource: str) -> int:
        """How many of a resource, `CPU` or `GPU`, the cluster has. Ray counts only CUDA devices as GPUs."""
        self._connect()
        self._look()
        return self._nodes.resources[resource]

    def use(self, device: str, most: int | None = None) -> None:
        """Run later calls on a worker for each core, or else for each device of this kind, up to `most`.

        Taichi has one back end a process, so a change of device replaces the workers. None may be busy.
        """
        self._connect()
        if (main := self._actor_groups[0]).device != device or main.sharers:
            self.retire()
            self._actor_groups = [ActorGroup(self._ray, self._hooks, device)]
        self._most = most
        self._look()

    def share(self, device: str, gpus: int, each: int) -> None:
        """Until `use`, give a share of each device to the workers of up to `each` of its machine's cores.

        A call that fails there is tried on the CPU, and one core fewer uses a device from then on. None does
        while the cluster has more than `gpus`, since a worker could be given any of them.
        """
        self._connect()
        self.retire()
        beside = max((math.ceil(cores / own) for cores, own in self._nodes.with_gpus), default=1)
        sharers = min(beside, each) if device == "cuda" else each
        self._actor_groups = [
            ActorGroup(self._ray, self._hooks, device, max(sharers, 1)),
            ActorGroup(self._ray, self._hooks, "cpu"),
        ]
        self._most, self._lost, self._known_gpus = None, 0, gpus
        self._look()

    def serve(self, kind: type, device: str) -> Service:
        """Start an actor of this kind with a device of its own. The workers leave it a core."""
        self._connect()
        self._services.append(Service(actor_class(self._ray, kind, device).remote()))
        self._look()
        return self._services[-1]

    def dismiss(self, service: Service) -> None:
        """Kill it, once its `close` has given what `Hooks.stop` would, or has had time to."""
        with suppress(RuntimeError, TimeoutError):
            self.cpu_seconds.update(service.call("close").result(_CLOSING_TIME))
        self._ray.kill(service.handle)
        self._services.remove(service)
        self._look()

    def retire(self) -> None:
        """Close the idle workers. Later calls start new ones."""
        for actor_group in self._actor_groups:
            for spent in actor_group.close(_CLOSING_TIME):
                self.cpu_seconds.update(spent)

    def take(self) -> tuple[int, Any]:
        """Wait for any call to end, and give its key with its result or a `Crash`."""
        self._stalled_since = time.monotonic()
        while not self._crashes:
            for actor_group in self._actor_groups:
                actor_group.dispatch()
            owners = {
                reference: actor_group
                for actor_group in self._actor_groups
                for reference in actor_group.references()
            }
            if not owners:  # Starts have failed, and the next is not yet due.
                time.sleep(0.1)
            ready = self._ray.wait(list(owners), timeout=_LOOK_EVERY)[0] if owners else []
            if time.monotonic() - self._looked >= _LOOK_EVERY:
                self._look()
                self._say_if_stalled()
                self._kill_hung_calls()
            if ready and (ended := (actor_group := owners[ready[0]]).collect(ready[0])):
                call, result = ended
                if not isinstance(result, Failure):
                    self._deadlines.ended(call, actor_group.device)
                    return call.key, result
                self._try_again(actor_group, call, result)
        return self._crashes.popleft()

    def _connect(self) -> None:
        if self._ray is None:
            self._ray = self._stack.enter_context(ray_session(self._address, self._workers))
            self._nodes = Nodes(self._ray, self._note)
            self._actor_groups = [ActorGroup(self._ray, self._hooks, "cpu")]
            self._look()

    def _look(self) -> None:
        """Size the groups for the nodes that there are now."""
        self._nodes.look()
        self._looked, main = time.monotonic(), self._actor_groups[0]
        cores, gpus = self._workers or self._nodes.resources["CPU"], self._nodes.resources["GPU"]
        if main.sharers:
            beside = main.sharers
            if main.device == "cuda":
                each = (min(own, main.sharers * count) for own, count in self._nodes.with_gpus)
                beside = sum(each) if gpus <= self._known_gpus else 0
            main.limit = max(min(beside, cores) - self._lost, 0)
            self._actor_groups[1].limit = max(cores, 1) - main.limit
            while main.waiting and main.busy > main.limit:
                self._actor_groups[1].waiting.append(main.waiting.pop())
        else:
            wanted = {"cpu": cores - len(self._services), "cuda": gpus}.get(main.device, 1)
            main.limit = max(min(wanted, self._most or 2**31), 1)

    def _say_if_stalled(self) -> None:
        if not (main := self._actor_groups[0]).stalled:
            self._stalled_since = self._looked
        elif self._looked - self._stalled_since > _LONG_WAIT:
            self._stalled_since = float("inf")
            kind = "GPU" if main.device == "cuda" else "CPU"
            self._note(f"Waiting for a worker to start. The cluster may have no free {kind}.")

    def _kill_hung_calls(self) -> None:
        for actor_group in self._actor_groups:
            for reference, call in actor_group.running().items():
                limit = self._deadlines.limit(call, actor_group.device)
                if time.monotonic() - call.began > limit and not self._ray.wait([reference], timeout=0)[0]:
                    node = actor_group.abandon(reference)
                    hung = Failure(blame="call", error=f"it had not ended after {limit:.0f} s", node=node)
                    self._try_again(actor_group, call, hung)

    def _try_again(self, actor_group: ActorGroup, call: Call, failure: Failure) -> None:
        if failure.blame == "input":
            (refusal := Refused(failure.error)).key = call.key
            raise refusal
        if actor_group.sharers:
            if not self._lost:
                self._note(
                    f"A worker failed on {actor_group.device} ({failure.error}). Its core goes on without it."
                )
            self._lost += 1
            self._actor_groups[1].waiting.appendleft(call)
            self._look()
            return
        call.failures.append(failure)
        if sum(one.blame == "machine" for one in call.failures) >= TRIES:
            raise FellShort(f"{failure.error}. {GO_ON}")
        own = [one for one in call.failures if one.blame == "call"]
        if TRIES <= len(own) < _MOST_TRIES:
            dead = {node for node in {one.node for one in own} if node and not self._nodes.answers(node)}
            own = [one for one in own if one.node not in dead]
        if len(own) >= TRIES:
            self._crashes.append((call.key, Crash(error=own[-1].error)))
        else:
            actor_group.waiting.appendleft(call)
