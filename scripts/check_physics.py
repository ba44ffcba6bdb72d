"""The figures in docs/results.md that need no recordings.

python -m scripts.check_physics [--solver mpm|mesh] [--random N]
"""

import argparse
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

from foldline.sim1.devices import Method
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.objects.material import Fabric
from scripts.physics import dynamics, folding, grasping, handling, ropes, statics
from scripts.physics.bench import Bench


def mm(length: float) -> str:
    return f"{1000 * length:.1f} mm"


def figures(bench: Bench) -> Iterator[str]:
    """A line for each check."""
    yield f"Cantilever, cloth: {statics.cloth_cantilever(bench):+.2%}"
    yield f"Cantilever, rope: {statics.rope_cantilever(bench):+.2%}"
    yield f"Catenary: {statics.catenary(bench):.2%}"
    for kind in ("cloth", "rope"):
        (held, _), (slid, expected) = (dynamics.incline(bench, kind, share) for share in (0.96, 1.2))
        yield f"Incline, {kind}: {mm(held)} at 0.96 μ, {slid / expected - 1:+.2%} at 1.2 μ"
        yield f"Pendulum, {kind}: damping ratio {dynamics.pendulum(bench, kind):.4f}"
        grasp, miss = grasping.lift_and_drop(bench, kind), grasping.lift_and_drop(bench, kind, miss=0.02)
        yield (
            f"Grasp, {kind}: up {mm(grasp.lifted)}, slip {mm(grasp.slip)}, falls to {mm(grasp.left)}; "
            f"2 cm away, {mm(miss.lifted)}; {mm(grasping.sweep(bench, kind))} ahead of a finger at 1 m/s"
        )
    for vertices in (17, 25):
        fold = folding.fold_and_peel(bench, vertices)
        yield (
            f"Fold, {vertices}x{vertices}: widest gap {mm(fold.gap)} ({mm(fold.loop)} in the crease's "
            f"loop), {fold.crossings} crossings, slides {mm(fold.slide)}, peeling drags {mm(fold.drag)}"
        )
    for name, crosswise in (("crosswise", True), ("parallel", False)):
        twice = folding.double_fold(bench, crosswise)
        yield (
            f"Double fold, {name}: {mm(twice.height)} high ({mm(twice.stack)} off the creases), least gap "
            f"{mm(twice.least_gap)}, creep {mm(twice.creep)}, {twice.crossings} crossings"
        )
    yield from _grasp_and_fabric(bench)
    yield str(ropes.overhand_knot(bench))
    yield f"Coil: {ropes.coil(bench):+.2%}"
    yield "Ring: " + ", ".join(f"{ropes.twisted_ring(bench, x):.3f} at {x}" for x in (0.9, 1.1))
    yield "Capstan: " + ", ".join(f"{mm(ropes.capstan(bench, x))} at {x}" for x in (0.8, 0.9, 1.1))
    yield "Across itself: " + ", ".join(f"{mm(ropes.pull_across(bench, x))} at μ = {x}" for x in (0, 1))


def _grasp_and_fabric(bench: Bench) -> Iterator[str]:
    yield "Slip by load: " + ", ".join(f"{mm(grasping.creep(bench, x))} at {x}" for x in (0.5, 0.9, 1.1))
    yield "Strain in a tug: " + ", ".join(f"{grasping.tug(bench, x)[0]:.0%} at {x} N" for x in (1, 5, 500))
    yield f"Turning with the wrist: {grasping.turn_with_the_hand(bench):.0%}"
    yield f"Pressed and slid 60 mm: {mm(grasping.press_and_slide(bench, -0.003))}"
    yield "Crease of 30°: " + ", ".join(
        f"{folding.crease(bench, 30, x):.1f}° from {mm(x)}" for x in (0.002, 0.05)
    )
    yield f"A sleeve's return: {mm(folding.sleeve_return(bench, Fabric(bending=1.4e-5)))}"
    yield "Stretch in heaps: " + ", ".join(f"{handling.heap_stretch(bench, x):.1%}" for x in range(100, 110))


def crossings(method: Method, motion: str, seed: int) -> int:
    """-1 if the world stopped."""
    try:
        return handling.crossings(Bench(shared_solver(1024), method), motion, seed)
    except RuntimeError:
        return -1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver", choices=["mpm", "mesh"], default="mpm")
    parser.add_argument("--random", type=int, metavar="N", help="Run N of each rough motion instead.")
    arguments = parser.parse_args()
    if not arguments.random:
        for line in figures(Bench(shared_solver(1024), arguments.solver)):
            print(line, flush=True)
        return
    with ProcessPoolExecutor() as workers:
        for motion in handling.MOTIONS:
            seeds = range(100, 100 + arguments.random)
            counts = np.array(list(workers.map(partial(crossings, arguments.solver, motion), seeds)))
            print(
                f"{motion}: {np.sum(counts > 0)} of {len(counts)} crossed, {np.sum(counts < 0)} stopped",
                flush=True,
            )


if __name__ == "__main__":
    main()
