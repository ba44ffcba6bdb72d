"""What a towel attempt costs the process that drives a GPU. It needs no GPU, but Ray and a C compiler.

python -m scripts.speed.host [--worlds N]

A job's own actor serves a full batch to a worker, with the CPU's kernels in place of a GPU's. Their time is
taken out, and that of launching CUDA's is put in from `launches.py`. A real driver's own time is not counted.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from foldline.jobs.attempts import workers
from foldline.jobs.attempts.gpu import GpuActor, GpuShare
from foldline.reporter import Reporter
from scripts.speed import launches
from scripts.speed.batch import towel_job


class TimedActor(GpuActor):
    def watch(self) -> None:
        batch, self._counts, self._began = self._server._batch, Counter(), time.process_time()
        batch.launch, batch.solver.put = (
            self._left_out("ticks", batch.launch),
            self._left_out("loads", batch.solver.put),
        )

    def _left_out(self, name: str, function: Callable[..., None]) -> Callable[..., None]:
        def timed(*arguments: Any) -> None:
            began = time.process_time()
            function(*arguments)
            self._counts[name] += 1
            self._began += time.process_time() - began

        return timed

    def spent(self) -> tuple[float, Counter]:
        return time.process_time() - self._began, self._counts


class WaitingShare(GpuShare):
    """Its worker waits for each answer, and so takes no attempt for its own core."""

    def exchange(self, *arguments: Any) -> Future[Any]:
        wait([asked := super().exchange(*arguments)])
        return asked


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=128)
    worlds, job = parser.parse_args().worlds, towel_job()
    with workers.worker_pool(None, None, Reporter()) as pool:
        actor = pool.serve(TimedActor, "cpu")
        actor.call("start", "cpu").result()
        actor.call("allocate", 1024, worlds).result()
        for count in (1, worlds):  # The first compiles.
            if count == worlds:
                actor.call("watch").result()
            share = WaitingShare(actor=actor, vertices=1024, window=count)
            ((_, (attempts, fault)),) = pool.each(workers.simulate_beside, [(0, (job, range(count), share))])
            assert len(attempts) == count, fault
        own, counts = actor.call("spent").result()
    cuda = launches.measure(worlds)
    launching = counts["ticks"] * cuda["usual"]["seconds"] + counts["loads"] * cuda["load"]["seconds"]
    print(f"{worlds} attempts in {counts['ticks']} ticks")
    print(
        f"Host CPU-s for each: {(own + launching) / worlds:.4f}, of which launches {launching / worlds:.4f}"
    )
    for name in ("usual", "liveliest"):
        tick = {
            key: value + counts["loads"] / counts["ticks"] * cuda["load"].get(key, 0)
            for key, value in cuda[name].items()
        }
        up, down = ((tick[key] - tick["recorded_bytes"]) / 1e6 for key in ("bytes_up", "bytes_down"))
        print(
            f"The {name} tick, with its share of loading: {tick['launches']:.0f} launches, {up:.3f} MB up "
            f"and {down:.3f} down, beside {tick['recorded_bytes'] / 1e6:.2f} MB of recorded states each way"
        )
    print(f"Assembled for an H100: {cuda.get('assembled', 'nothing, without ptxas')}")


if __name__ == "__main__":
    main()
