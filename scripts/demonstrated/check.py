"""Whether ten simulated demonstrations, as a bare LeRobot folder, teach a task with no script and no judge.

python -m scripts.demonstrated.check DIR [TASK ...] [--attempts 30] [--recovery SHARE] [--replay]

Each task's script and true judge make the recordings, and score the result. `init` and the attempts see
neither. DIR/TASK.png shows the attempts' final shapes from above.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from foldline.jobs.attempts.simulate import Result, run_attempts
from foldline.jobs.init import write_starter
from foldline.jobs.job import Job
from foldline.jobs.recipes.keys import with_values
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.reference import Reference
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import Simulator
from foldline.sim1.tasks import Task, load_task, task_names
from scripts.demonstrated.recordings import record
from scripts.twin.hidden import Size

RIGS = {
    "fold_towel": "so101",
    "diagonal": "aloha",
    "straighten_rope": "aloha",
    "thirds": "aloha",
    "hold_and_pull": "aloha",
    "fold_towel_twice": "aloha",
    "flatten_towel": "aloha",
    "fold_shirt": "aloha",
}
"""By task. Its place here is added to the seed."""


def task_file(name: str) -> str:
    """What a recipe calls it."""
    return name if name in task_names() else str(Path(__file__).with_name(f"{name}.py"))


def true_task(name: str) -> Task:
    """With the judge that the generator never sees."""
    return load_task(file := task_file(name), "" if name in task_names() else Path(file).read_text())


def true_verdict(task: Task, result: Result) -> str | None:
    """On the final shape. An object that was nudged is judged from where that left it."""
    tabletop, rollout = result[0].tabletop, result[2]
    if tabletop.disturbance and tabletop.disturbance.kind == "nudged_object":
        tabletop = tabletop.moved(tabletop.disturbance.shift)
    return task.judge_shape(tabletop, rollout.settled.astype(np.float64))


def played(job: Job, result: Result) -> str | None:
    """The verdict on an attempt's actions, sent open loop."""
    (plan, _, rollout), rig = result, Rig(job.recipe.rig, job.recipe.setup)
    tabletop = plan.tabletop
    simulator = Simulator(rig, shared_solver(tabletop.body.vertices), 0, job.recipe.solver, plan.sensors)
    again = simulator.play(tabletop, rollout.state[0], rollout.action, job.schema.fps)
    return job.task.judge(tabletop, again, ())


def spoiled(job: Job, result: Result) -> dict[str, str | None]:
    """The learnt judge on an object that is untouched, one dropped halfway, and one thrown in a heap."""
    (plan, _, rollout), rig = result, Rig(job.recipe.rig, job.recipe.setup)
    tabletop = plan.tabletop.model_copy(update={"disturbance": None})
    simulator = Simulator(rig, shared_solver(tabletop.body.vertices), 0, job.recipe.solver, plan.sensors)
    held = np.flatnonzero(rollout.holding.any(axis=1))
    actions = rollout.action[: held[len(held) * 2 // 5]]
    letting_go = np.repeat(actions[-1:], round(job.schema.fps), axis=0)
    letting_go[:, list(rig.grippers)] = 0.6
    dropped = simulator.play(tabletop, rollout.state[0], [*actions, *letting_go], job.schema.fps).settled
    shapes = {"untouched": rollout.vertices[0], "dropped": dropped}
    if tabletop.shape != "rope":
        simulator.reset(
            load_task("flatten_towel").arrange(tabletop, np.random.default_rng(plan.index)), rig.start
        )
        shapes["crumpled"] = simulator.vertices
    return {name: job.task.judge_shape(tabletop, each.astype(np.float64)) for name, each in shapes.items()}


def draw(path: Path, results: list[Result], truths: list[str | None] | None) -> None:
    """Each final shape, coloured along its length, under its verdict and any true one."""
    rows = max(-(-len(results) // 6), 1)
    figure = Figure(figsize=(15, 2.3 * rows), layout="tight")
    for number, (plan, rejected, rollout) in enumerate(results):
        axes, tabletop = figure.add_subplot(rows, 6, number + 1), plan.tabletop
        corners = rollout.settled[tabletop.body.elements]
        order, shade = (
            np.argsort(corners[..., 2].mean(axis=1)),
            tabletop.body.rest[tabletop.body.elements, -1],
        )
        faces = PolyCollection(corners[order, :, :2], array=shade[order].mean(axis=1), edgecolors="face")
        axes.add_collection(faces)
        axes.plot(*rollout.vertices[0, :, :2].T, ",", color="grey", zorder=0)
        kind = tabletop.disturbance.kind if tabletop.disturbance else ""
        axes.set(aspect=1, xticks=[], yticks=[], xlabel=f"{number} from {plan.source} {kind}")
        truly = f"; truly {truths[number] or 'done'}" if truths else ""
        axes.set_title(f"{rejected or 'accepted'}{truly}", fontsize=9)
    figure.savefig(path, dpi=80)


def check(folder: Path, name: str, options: argparse.Namespace) -> None:
    """Print one task's figures."""
    own, true = folder / name, true_task(name)
    if not (own / "dataset").is_dir():
        record(own, task_file(name), RIGS[name], options.seed + list(RIGS).index(name), Size(episodes=10))
    if not (path := own / "recipe.toml").is_file():
        for sentence in write_starter(path, None, None, str(own / "dataset")).checks:
            print(f"{name}: CHECK: {sentence}")
    recipe = read_recipe(path)
    if options.recovery is not None:
        recipe = with_values(recipe, {"motion.recovery.share": options.recovery})
    job = resolve(recipe, Reference.named_by(recipe.reference))[0]
    results = [run_attempts(job, [index])[0] for index in range(options.attempts)]
    truths = [true_verdict(true, result) for result in results]
    accepted = [truth for (_, rejected, _), truth in zip(results, truths, strict=True) if not rejected]
    reasons = Counter(rejected for _, rejected, _ in results if rejected)
    refused = sum(bool(r[1]) and not truth for r, truth in zip(results, truths, strict=True))
    print(
        f"{name}: task {Path(recipe.task).name}. {len(accepted)} of {len(results)} accepted, and "
        f"{accepted.count(None)} of those pass the true judge. Rejected: {dict(reasons)}, of which it passes "
        f"{refused}.",
        flush=True,
    )
    draw(folder / f"{name}.png", results, truths)
    kinds = Counter((d.kind, not r[1]) for r in results if (d := r[0].tabletop.disturbance))
    for kind in sorted({kind for kind, _ in kinds}):
        print(f"  {kind}: {kinds[kind, True]} of {kinds[kind, True] + kinds[kind, False]} accepted")
    if options.replay:
        alike = [played(job, r) == job.task.judge(r[0].tabletop, r[2], ()) for r in results]
        print(f"  {sum(alike)} of {len(results)} attempts' actions replay to the same verdict")
    faults = [spoiled(job, result) for result in [r for r in results if not r[1]][: options.spoiled]]
    for kind in faults[0] if faults else ():
        print(f"  {kind}: {sum(bool(one[kind]) for one in faults)} of {len(faults)} fail the learnt judge")


def main() -> None:
    """Recordings and recipes that DIR already has are used again."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tasks", nargs="*", default=list(RIGS))
    parser.add_argument("--attempts", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0, help="Of the first task's hidden set-up.")
    parser.add_argument("--recovery", type=float, help="In place of the recipe's motion.recovery.share.")
    parser.add_argument("--replay", action="store_true", help="Send each attempt's actions again.")
    parser.add_argument("--spoiled", type=int, default=5, help="Accepted attempts to spoil, for the judge.")
    options = parser.parse_args()
    for name in options.tasks:
        check(options.folder, name, options)


if __name__ == "__main__":
    main()
