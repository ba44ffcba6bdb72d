"""Draw docs/images/demo.webp from a finished demo: a held-out recording, its replay, and two new episodes.

python -m scripts.draw_pictures runs/demo
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from foldline.datasets import Episode, load_episode, open_dataset
from foldline.jobs.recipes.reader import read_recipe
from foldline.real2sim.reference import Reference

IMAGES = Path(__file__).parents[1] / "docs" / "images"
FRAMES, FRAME_MS, PANEL = 48, 100, (240, 180)


def labelled(frames: Iterable[np.ndarray], label: str) -> np.ndarray:
    """Frames side by side, with a label on the first."""
    picture = np.hstack([np.pad(frame, ((1, 1), (1, 1), (0, 0)), constant_values=255) for frame in frames])
    (width, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)
    picture[1:18, 1 : width + 10] //= 3
    cv2.putText(picture, label, (5, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255), 1, cv2.LINE_AA)
    return picture


def column(episode: Episode, label: str) -> list[np.ndarray]:
    """Each frame of the animation, with the cameras one above another."""
    rows = np.linspace(0, len(episode) - 1, FRAMES).round().astype(int).tolist()
    views = zip(*(episode.videos[key].read(rows) for key in sorted(episode.videos)), strict=True)
    return [
        labelled([np.vstack([cv2.resize(one, PANEL, interpolation=cv2.INTER_AREA) for one in frames])], label)
        for frames in views
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    run = parser.parse_args().run
    settings = read_recipe(Path(f"{run}.toml")).reference
    held_out = int(Reference.open(settings.path, settings).split.scoring[0])
    plain, restyled = (sorted((run / "episodes").glob(f"*-{style}")) for style in ("plain", "restyled"))
    columns = [
        column(open_dataset(f"{run}-recordings").episodes[held_out], "A recording (simulated)"),
        column(open_dataset(f"{run}-replay/dataset").episodes[held_out], "Its replay in the twin"),
        column(load_episode(restyled[0]), "A new episode, restyled"),
        column(load_episode(plain[-1]), "Another new episode"),
    ]
    first, *rest = (Image.fromarray(np.hstack(panels)) for panels in zip(*columns, strict=True))
    first.save(IMAGES / "demo.webp", save_all=True, append_images=rest, duration=FRAME_MS, quality=65)


if __name__ == "__main__":
    main()
