"""The yields in docs/results.md. Every recipe key is at its default.

python -m scripts.check_tasks [TASK]... [--attempts N] [--rig RIG] [--demos N] [--replay] [--set KEY=VALUE]...
                              [--workers N] [--device DEVICE]

A TASK may be a recipe, such as examples/fold_adult_shirt.toml.
"""

import argparse
import multiprocessing
import tempfile
import time
import tomllib
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from foldline.datasets import Episode, open_dataset, write_lerobot
from foldline.jobs.attempts.simulate import Result, run_attempts
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import motion_episode
from foldline.sim1.devices import Device
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import Simulator
from foldline.sim1.tasks import advice_lines, advise, task_names

DEMONSTRATORS_SEED = 1000


def job_for(task: str, *changes: str) -> Job:
    fields = tomllib.loads(Path(task).read_text("utf-8")) if task.endswith(".toml") else {"task": task}
    fields |= {"cameras": {}, "craft": {"backend": "none"}}
    return resolve(build_recipe(fields, changes, "check_tasks"), None)[0]


def exported(job: Job, results: list[Result], folder: Path) -> list[Episode]:
    """Write attempts as a LeRobot dataset, which holds no object, and read them back in the rig's joints."""
    joint_map = job.joint_map(Rig(job.recipe.rig, job.recipe.setup))
    episodes = (motion_episode(plan, rollout, job.schema.fps) for plan, _, rollout in results)
    write_lerobot(folder, job.schema, map(joint_map.to_dataset, episodes))
    return [joint_map.to_rig(episode) for episode in open_dataset(str(folder)).episodes]


def demonstrations(task: str, count: int, folder: Path, *changes: str) -> list[str]:
    """Export the script's first `count` successes on other scenes. Gives the changes that follow them."""
    job = job_for(task, *changes, f"seed={DEMONSTRATORS_SEED}")
    attempts = (run_attempts(job, [index])[0] for index in range(20 * count))
    successes = (result for result in attempts if result[1] is None)
    exported(job, [next(successes) for _ in range(count)], folder)
    return ["motion.source=demos", f"motion.demos.path={folder}"]


def replays_alike(job: Job, result: Result, folder: Path) -> bool:
    """Whether an attempt's exported actions, sent open loop, bring the object to the same verdict."""
    (plan, _, rollout), (episode,) = result, exported(job, [result], folder)
    solver = shared_solver(plan.tabletop.body.vertices)
    rig = Rig(job.recipe.rig, job.recipe.setup)
    simulator = Simulator(rig, solver, method=job.recipe.solver, sensors=plan.sensors)
    again = simulator.play(plan.tabletop, episode.state[0], episode.action, job.schema.fps)
    return job.task.judge(plan.tabletop, again) == job.task.judge(plan.tabletop, rollout)


def verdicts(
    job: Job, indices: Sequence[int], device: Device, replay: bool
) -> list[tuple[str | None, str, bool, float]]:
    """Of attempts run together: each one's verdict, joint at fault, whether it replays alike, and CPU-s."""
    began = time.process_time()
    results = run_attempts(job, indices, device, len(indices))
    spent = (time.process_time() - began) / len(indices)
    with tempfile.TemporaryDirectory() as scratch:
        return [
            (
                result[1],
                result[2].at_fault,
                replay and replays_alike(job, result, Path(scratch, str(number))),
                spent,
            )
            for number, result in enumerate(results)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=task_names())
    parser.add_argument("--attempts", type=int, default=100)
    parser.add_argument("--rig", default="aloha")
    parser.add_argument("--demos", type=int, help="Take the motion from this many scripted episodes.")
    parser.add_argument("--demos-rig", help="The rig that records them, if it is another.")
    parser.add_argument("--replay", action="store_true", help="Also replay each attempt's exported actions.")
    parser.add_argument("--set", action="append", default=[], dest="changes")
    parser.add_argument("--workers", type=int, default=1, help="Processes, on the CPU.")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda", "vulkan", "metal"])
    options = parser.parse_args()
    if options.replay and options.device != "cpu":
        parser.error("--replay needs the CPU: a GPU's runs do not repeat.")
    indices = range(options.attempts)
    batches = [[index] for index in indices] if options.device == "cpu" else [indices]
    pool = ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn"))
    for task in options.tasks:
        with tempfile.TemporaryDirectory() as scratch:
            changes, recorder = [f"rig={options.rig}", *options.changes], options.demos_rig or options.rig
            if options.demos:
                changes += demonstrations(task, options.demos, Path(scratch, "demos"), f"rig={recorder}")
                changes.append(f"motion.demos.rig={recorder}")
            work = partial(verdicts, job_for(task, *changes), device=options.device, replay=options.replay)
            results = [result for batch in pool.map(work, batches) for result in batch]
        counts = Counter(reason or "accepted" for reason, *_ in results)
        alike = sum(same for _, _, same, _ in results)
        outcomes = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        print(
            f"{task} on {options.rig}: {outcomes}{f'; {alike} replay alike' if options.replay else ''}",
            f"An attempt takes {median(result[3] for result in results):.1f} CPU-s at the median.",
            *advice_lines(advise(result[:2] for result in results)),
            sep="\n",
            flush=True,
        )
    pool.shutdown()


if __name__ == "__main__":
    main()
