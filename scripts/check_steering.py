"""How near steering brings whole generated datasets to episodes that it never saw.

python -m scripts.check_steering hidden --out DIR [--world N] [--seeds 3] [--episodes N]
python -m scripts.check_steering real DATASET --out DIR [--episodes N]

The work is kept in DIR, so the same command resumes.
"""

import argparse
from pathlib import Path

import numpy as np

from foldline.alignment import Descriptors
from foldline.alignment.steering.rounds import score
from foldline.alignment.steering_record import Score
from foldline.jobs.describing import describe_dataset, describe_source
from foldline.jobs.flow import generate
from foldline.jobs.parameters import job_parameters
from foldline.jobs.recipes.reader import changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.steering.controls import sentences
from foldline.jobs.steering.flow import ROLLOUTS, ROUNDS, steer
from foldline.real2sim.reference import Reference, subset

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = [
    "cameras={cam_high = {height = 96, width = 128}}",
    "cloth.vertices=13",
    "motion.duration=[5,6.5]",
    "craft.backend=none",
    "reference.stand_in.episodes=0",
]
MOVED = (
    *(f"scene.{name}" for name in ("width", "length", "x", "y", "yaw_deg")),
    *(f"motion.{name}" for name in ("duration", "lift", "hover", "opening", "pitch_deg")),
    *("look.light_strength", "look.light_warmth", "look.pattern_size"),
)
SHOWN, FRESH = 20, 200


def hidden_settings(recipe: Recipe, world: int) -> list[str]:
    """Each of `MOVED` is shifted by up to its own width, and is 0.4 to 1.2 times as wide.

    The cloth's stiffness, its pattern's colours and the cameras' tint are among what steering cannot move.
    """
    rng, changes = np.random.default_rng(world), []
    for parameter in job_parameters(resolve(recipe, None)[0]):
        if parameter.key in MOVED:
            width = np.ptp(parameter.span)
            middle, half = np.mean(parameter.span) + rng.uniform(-1, 1) * width, rng.uniform(0.2, 0.6) * width
            ends = np.clip([middle - half, middle + half], *parameter.limits)
            changes.append(f"{parameter.key}={ends.round(4).tolist()}")

    def colours(count: int, spread: int) -> list[str]:
        shades = rng.integers(60, 220, 3) + rng.integers(-spread, spread + 1, (count, 1))
        return [f"#{shade.astype(np.uint8).tobytes().hex()}" for shade in shades]

    delay, exposure, stiffer = rng.uniform(0.02, 0.08), rng.uniform(-0.4, 0.2), rng.uniform(0.7, 2)
    return [
        *changes,
        f"cloth.bending={[3e-6 * stiffer, 5e-6 * stiffer]}",
        f"look.fabric={rng.choice(['stripes', 'checks', 'dots', 'print'])}",
        f"look.table={rng.choice(['wood', 'laminate', 'stone'])}",
        f"look.fabric_colours={colours(4, 30)}",
        f"look.table_colours={colours(3, 15)}",
        f"sensors.command_delay={[delay, delay + 0.03]}",
        f"sensors.camera.exposure={[exposure, exposure + 0.3]}",
        f"sensors.camera.tint={rng.uniform(-0.05, 0.05)}",
        f"sensors.camera.noise={rng.uniform(1, 4)}",
    ]


def made(recipe: Recipe, changes: list[str], out: Path, measure: Recipe | None = None) -> Descriptors:
    """A whole run's descriptors, from its exported dataset. `measure` gives the joint map to read it by."""
    outcome = generate(changed(recipe, changes, "The check"), out)
    print(f"{out.name}: {outcome.summary.accepted} of {outcome.summary.attempted} accepted", flush=True)
    return describe_source(str(out), measure or recipe).descriptors


def show(runs: list[dict[str, Score]]) -> None:
    print(f"{'':14}{'distance':>28}{'removed':>9}{'coverage':>14}{'precision':>21}")
    for family in runs[0]:
        figures = [
            [[getattr(getattr(run[family], side), f) for side in ("before", "after", "real")] for f in FIELDS]
            for run in runs
        ]
        distance, coverage, precision = np.array(figures, float).mean(axis=0)
        print(
            f"{family:14}{distance[0]:8.2f} > {distance[1]:5.2f} (real {distance[2]:5.2f})"
            f"{1 - distance[1] / distance[0]:8.0%}{coverage[0]:8.2f} > {coverage[1]:.2f}"
            f"{precision[0]:8.2f} > {precision[1]:.2f} (real {precision[2]:.2f})"
        )


FIELDS = ("distance", "coverage", "precision")


def hidden(options: argparse.Namespace) -> None:
    recipe, out = read_recipe(EXAMPLES / "small_folds.toml", SMALL), options.out
    world, count = hidden_settings(recipe, options.world), f"episodes={options.episodes}"
    print("Hidden:", *world, sep="\n  ")
    fresh = made(recipe, [*world, f"episodes={FRESH}", "seed=1000"], out / "fresh")
    before, runs = made(recipe, [count, "seed=2000"], out / "before"), []
    for seed in range(options.seeds):
        # One more, because a reference always keeps an episode back to score with.
        shown = made(recipe, [*world, f"episodes={SHOWN + 1}", f"seed={3000 + seed}"], out / f"shown-{seed}")
        towards = [f"reference.path={out / f'shown-{seed}'}", "reference.score_share=0.01", f"seed={seed}"]
        folder = out / f"steered-{seed}"
        record = steer(changed(recipe, towards, ""), folder, rounds=options.rounds, rollouts=options.rollouts)
        print(*record.rounds, *sentences(record), sep="\n  ")
        after = made(read_recipe(folder / "recipe.toml"), [count], out / f"after-{seed}", recipe)
        runs.append(score(before, after, shown.select(record.fitting), fresh))
        print(f"Seed {seed}: {runs[-1]['all']}", flush=True)
    print(f"Against {len(fresh)} fresh episodes, mean of {len(runs)} seeds")
    show(runs)


def real(options: argparse.Namespace) -> None:
    changes = [f"reference.path={options.dataset}", "craft.backend=none"]
    recipe, out = read_recipe(EXAMPLES / "real_fold.toml", changes), options.out
    count, reference = f"episodes={options.episodes}", Reference.open(recipe.reference.path, recipe.reference)
    record = steer(recipe, out / "steered", rounds=options.rounds, rollouts=options.rollouts)
    print(*record.rounds, *sentences(record), sep="\n  ")
    before = made(recipe, [count], out / "before")
    after = made(read_recipe(out / "steered/recipe.toml"), [count], out / "after", recipe)
    fitting, scoring = (
        describe_dataset(subset(reference.dataset, names), recipe).descriptors
        for names in (record.fitting, record.scoring)
    )
    print(f"Against the {len(scoring)} scoring episodes. Real is the {len(fitting)} fitting ones")
    show([score(before, after, fitting, scoring)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=["hidden", "real"])
    parser.add_argument("dataset", nargs="?")
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), required=True)
    parser.add_argument("--world", type=int, default=1)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--rollouts", type=int, default=ROLLOUTS)
    options = parser.parse_args()
    if options.case == "real" and not options.dataset:
        parser.error("real needs a dataset")
    (hidden if options.case == "hidden" else real)(options)


if __name__ == "__main__":
    main()
