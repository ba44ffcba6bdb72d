"""Replays against the real frames, in the generic look, in the fitted look and after diffusion.

python -m scripts.look.replays RECIPE DIR [--dataset OTHER] [--frames N] [--threads N]

It scores the recipe's held-out episodes, or all of another dataset's. With none held out, it says so and
scores the fitted ones. The arms and the cloth are wherever the twin draws them, with a margin of 2% of the
width. For DINOv2 the rest is made grey in both frames, and cropped away. DIR keeps the model, and a contact
sheet.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from foldline.alignment.descriptors.embeddings import Embedder
from foldline.craft.backend import Painter, RestyleRequest
from foldline.craft.compute import limited_threads
from foldline.datasets import open_dataset
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.replaying.replayer import Replayer
from foldline.jobs.restyle.pairs import real_pairs
from foldline.real2sim.look.pairs import Replayed
from foldline.real2sim.reference import Reference
from foldline.real2sim.replay.masks import regions
from foldline.real2sim.twin.pictures import grown
from foldline.sim1.render import LookSettings, draw_look
from scripts.look.common import painter, with_interval, without_pictures

KINDS = "generic", "fitted", "diffusion"
MEASURES = "PSNR", "SSIM", "DINOv2"


def ssim(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """At each pixel, in grey (Wang et al. 2004)."""
    a, b = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(float) for each in (first, second))
    mean_a, mean_b, aa, bb, ab = (cv2.GaussianBlur(x, (11, 11), 1.5) for x in (a, b, a * a, b * b, a * b))
    means, squares = 2 * mean_a * mean_b, mean_a**2 + mean_b**2
    return (
        (means + 2.55**2) * (2 * ab - means + 7.65**2) / (squares + 2.55**2) / (aa + bb - squares + 7.65**2)
    )


def scores(pictures: list[np.ndarray], where: np.ndarray, embedder: Embedder) -> np.ndarray:
    """[kinds, measures] of the pictures after the first, which is real. DINOv2's is one less the cosine."""
    left, top, width, height = cv2.boundingRect(where.astype(np.uint8))
    alone = [
        np.where(where[..., None], each, np.uint8(128))[top : top + height, left : left + width]
        for each in pictures
    ]
    tokens, real = embedder.embed(alone), pictures[0]
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    return np.array(
        [
            (cv2.PSNR(each[where], real[where]), ssim(each, real)[where].mean(), 1 - token @ tokens[0])
            for each, token in zip(pictures[1:], tokens[1:], strict=True)
        ]
    )


def pictures_of(view: Replayed, count: int, paint: Painter) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
    """The real frame and each kind's, and where the arms and the cloth are."""
    rows = ((np.arange(count) + 0.5) / count * len(view.video)).astype(int).tolist()
    look = draw_look(LookSettings(), np.random.default_rng(list(view.episode.encode())))
    plain = replace(view, look=look, view=replace(view.view, settings=without_pictures(view.view.settings)))
    for pair, other in zip(real_pairs(view, rows), real_pairs(plain, rows), strict=True):
        painted = paint({pair.camera: pair.render}, RestyleRequest(seed=0)).videos[pair.camera][1]
        where = grown(regions(pair.render.mask[1]) > 0, 0.02 * pair.real.shape[1])
        if where.sum() > 100:
            yield [pair.real, other.render.rgb[1], pair.render.rgb[1], painted], where


def report(name: str, found: np.ndarray) -> None:
    """`found` is [groups, frames, whole or alone, kinds, measures]."""
    for part, region in enumerate(("whole frame", "arms and cloth")):
        own = found[:, :, part].mean(axis=1)
        print(f"{name}, {region}")
        for k, kind in enumerate(KINDS):
            figures = (with_interval(np.mean, own[:, k, m], places=(1, 3, 3)[m]) for m in range(3))
            print(f"  {kind}: " + "; ".join(f"{a} {b}" for a, b in zip(MEASURES, figures, strict=True)))
        less = with_interval(lambda each: 100 * (1 - each[:, 2, 2].mean() / each[:, 1, 2].mean()), own)
        print(f"  Diffusion takes {less}% off the DINOv2 distance", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--dataset")
    parser.add_argument("--frames", type=int, default=32, help="Of each camera, over all the episodes.")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    recipe = read_recipe(options.recipe)
    options.out.mkdir(parents=True, exist_ok=True)
    source, paint = (
        options.dataset or recipe.reference.path,
        painter(recipe, options.out / "model", options.threads),
    )
    dataset, held_out = (
        open_dataset(source),
        Reference.open(recipe.reference.path, recipe.reference).split.scoring,
    )
    episodes = [e for e in dataset.episodes if options.dataset or not held_out or e.name in held_out]
    print(
        f"{len(episodes)} episodes, {'held out' if options.dataset or held_out else 'which were FITTED to'}"
    )
    replayer, embedder, found, sheet = (
        Replayer.of(source, dataset, recipe)[0],
        Embedder(),
        defaultdict(list),
        {},
    )
    with limited_threads(options.threads):
        for episode in episodes:
            with tempfile.TemporaryDirectory() as scratch:
                for view in replayer.views(episode, Path(scratch)):
                    for pictures, where in pictures_of(view, max(options.frames // len(episodes), 2), paint):
                        found[view.view.name].append(
                            [scores(pictures, each, embedder) for each in (where | True, where)]
                        )
                        sheet.setdefault(view.view.name, []).append(np.vstack(pictures))
    for name, own in found.items():
        cv2.imwrite(
            str(options.out / f"{name}.png"), np.hstack(sheet[name][1 :: 1 + len(own) // 7])[..., ::-1]
        )
    # Intervals are over episodes or, if those are few, over eight stretches of time.
    groups = len(episodes) if len(episodes) > 3 else 8
    tables = {
        name: np.array([np.mean(part, axis=0) for part in np.array_split(own, groups)])
        for name, own in found.items()
    }
    for name, table in tables.items():
        report(name, table[:, None])
    report("All cameras", np.stack(list(tables.values()), axis=1))


if __name__ == "__main__":
    main()
