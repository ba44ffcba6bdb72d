"""What an unedited recipe makes of real demonstrations: its yield, and how near its motion is to theirs.

python -m scripts.demonstrated.real DATASET DIR [--attempts 100] [--endings]

Nothing is rendered. DIR/attempts.png shows the first final shapes from above.
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.alignment import assess
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.describing import describe_on_rig
from foldline.jobs.init import write_starter
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import motion_episode
from foldline.jobs.task_replays import fitted_episodes
from foldline.real2sim.endings import fit_ending
from foldline.real2sim.reference import Reference
from foldline.real2sim.replay.motion import made_of, replay_motion
from foldline.real2sim.twin.record import Twin
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.measures import top_view
from foldline.sim1.rigs import Rig
from scripts.demonstrated.check import draw, spoiled

_SHOWN, _SPOILED = 36, 5
_CLEARLY_DEG = 2


def outside(states: list[Floats], real: list[Floats]) -> Floats:
    """[frames] degrees by which the worst joint passes the range of the `real` episodes."""
    made, known = np.concatenate(states), np.concatenate(real)
    return np.degrees(np.abs(made - made.clip(known.min(axis=0), known.max(axis=0))).max(axis=1))


def print_endings(job: Job, reference: Reference, rig: Rig) -> None:
    """The share of its flat area that a cloth ends up covering, in the video and in the replay."""
    twin = Twin.load(folder := Path(job.recipe.reference.twin))
    for episode, fit in fitted_episodes(twin, job.recipe, reference, rig, folder):
        with tempfile.TemporaryDirectory() as scratch:
            end = fit.tabletop and fit_ending(twin, rig, episode, fit, fit.tabletop, Path(scratch)).tabletop
        if fit.tabletop and end and end.shape != "rope":
            cloth = made_of(fit.tabletop, job.recipe.cloth, job.recipe.cloth.vertices)
            played = replay_motion(rig, episode, cloth, fit.contacts).played
            assert played
            seen = end.mesh.areas.sum() / cloth.mesh.areas.sum()
            print(
                f"  {fit.name}: video {seen:.2f}, replay {top_view(cloth.mesh, played.settled).footprint:.2f}"
            )


def main() -> None:
    """A recipe that DIR already has is used again."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--attempts", type=int, default=100)
    parser.add_argument("--endings", action="store_true", help="Also measure how each fitting episode ends.")
    options = parser.parse_args()
    if not (path := options.folder / "recipe.toml").is_file():
        options.folder.mkdir(parents=True, exist_ok=True)
        write_starter(path, None, None, options.dataset)
    recipe = read_recipe(path)
    reference, rig = Reference.open(recipe.reference.path, recipe.reference), Rig(recipe.rig, recipe.setup)
    job = resolve(recipe, reference)[0]
    if options.endings:
        print_endings(job, reference, rig)

    results = [run_attempts(job, [index])[0] for index in range(options.attempts)]
    draw(options.folder / "attempts.png", results[:_SHOWN], None)
    print(dict(Counter(rejected or "accepted" for _, rejected, _ in results).most_common()))
    if not (accepted := [result for result in results if not result[1]]):
        return
    for kind in (faults := [spoiled(job, result) for result in accepted[:_SPOILED]])[0]:
        print(f"{kind}: {sum(bool(one[kind]) for one in faults)} of {len(faults)} fail the judge")

    made = [motion_episode(plan, rollout, job.schema.fps) for plan, _, rollout in accepted]
    to_rig = job.joint_map(rig, reference.dataset.schema).to_rig
    every, fitting, scoring = (
        [to_rig(replace(episode, videos={})) for episode in part.episodes]
        for part in (reference.dataset, reference.fitting, reference.scoring)
    )
    ours, real = ([one.state[:, rig.arm_joints].astype(float) for one in each] for each in (made, every))
    left_out = np.concatenate([outside([one], real[:k] + real[k + 1 :]) for k, one in enumerate(real)])
    for name, beyond in (("Synthetic", outside(ours, real)), ("Real, each against the others", left_out)):
        shares = (beyond > 0).mean(), (beyond > _CLEARLY_DEG).mean()
        print(f"{name}: {shares[0]:.0%} of frames leave the real joint range, {shares[1]:.0%} by over 2°")
    for name, episodes in (("Synthetic", made), ("Fitting", fitting)) if scoring else ():
        motion = assess(describe_on_rig(episodes, rig), describe_on_rig(scoring, rig)).families["motion"]
        covered = f", coverage {motion.coverage.value:.2f}" if motion.coverage else ""
        print(f"{name} against {len(scoring)} held out: motion precision {motion.precision:.2f}{covered}")


if __name__ == "__main__":
    main()
