"""What a tick of towels asks of CUDA's driver, counted by a stand-in for it that runs nothing.

python -m scripts.speed.launches [--worlds N]

It needs a C compiler. With `ptxas` it also assembles every kernel for an H100, the renderer's included.
"""

import argparse
import ctypes
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from foldline.sim1.batch.batch import Batch
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.mpm.time_step import choose_time_step
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import LONGEST_TICK, Simulator
from foldline.sim1.tabletop import Tabletop
from scripts.speed import device_pictures

_COUNTERS = "launches", "bytes_up", "bytes_down"
_REPEATS = 50


def measure(worlds: int = 128) -> dict[str, dict[str, float]]:
    """For a `load`, a `usual` tick and the `liveliest`: the driver's counts, and the host's CPU `seconds`.

    The stand-in is only `libcuda.so.1`, as in a container.
    """
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(__file__).with_name("cuda_stand_in.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-w", "-o", f"{scratch}/libcuda.so.1", source], check=True)
        own = {"LD_LIBRARY_PATH": scratch, "FOLDLINE_PTX": scratch, "XDG_CACHE_HOME": scratch}
        command = [sys.executable, "-m", __spec__.name, "--worlds", str(worlds), "--inside"]
        found = json.loads(
            subprocess.run(command, env=os.environ | own, check=True, stdout=subprocess.PIPE).stdout
        )
        if shutil.which("ptxas"):
            found["assembled"] = _assembled(sorted(Path(scratch).glob("*.ptx")))
    return found


def _assembled(modules: list[Path]) -> dict[str, float]:
    said = "".join(
        subprocess.run(
            ["ptxas", "-v", "-arch=sm_90", "-o", os.devnull, path], check=True, capture_output=True, text=True
        ).stderr
        for path in modules
    )
    registers, spills = (
        list(map(int, re.findall(pattern, said)))
        for pattern in (r"Used (\d+) reg", r"(\d+) bytes spill stores")
    )
    return {"kernels": len(registers), "most_registers": max(registers), "most_bytes_spilled": max(spills)}


def _counted(work: Callable[[], object]) -> dict[str, float]:
    counters = [ctypes.c_longlong.in_dll(ctypes.CDLL("libcuda.so.1"), name) for name in _COUNTERS]
    work()  # It compiles.
    before = [*(counter.value for counter in counters), time.process_time()]
    for _ in range(_REPEATS):
        work()
    after = [*(counter.value for counter in counters), time.process_time()]
    return {
        name: (b - a) / _REPEATS for name, a, b in zip((*_COUNTERS, "seconds"), before, after, strict=True)
    }


def _inside(worlds: int) -> dict[str, dict[str, float]]:
    rig, towel = Rig("aloha"), Tabletop(width=0.3, length=0.3)
    with mock.patch.object(Solver, "_check_that_it_fits"):  # It would read back what it wrote.
        batch = Batch(Solver(towel.body.vertices, worlds, "cuda"))
    order, stepping = next(Simulator(rig).resetting(towel, rig.start)), choose_time_step(towel.body)
    found = {"load": _counted(lambda: batch.give(0, order))}
    for name, step in (("usual", stepping.step), ("liveliest", stepping.shortest)):
        found[name] = _counted(lambda step=step: batch.launch(LONGEST_TICK, int(-(-LONGEST_TICK // step))))
        found[name]["recorded_bytes"] = worlds * batch.solver.state.max_vertices * 12
    list(device_pictures.draw("extras", 1))
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, default=128)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    print(json.dumps((_inside if options.inside else measure)(options.worlds), indent=2))
