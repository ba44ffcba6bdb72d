"""Draw docs/images/demo.jpg from a finished demo run.

python -m scripts.draw_pictures runs/demo
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from foldline.datasets import load_episode

MOMENTS = (0.0, 0.36, 0.52, 0.66, 1.0)  # Shares of the episode
IMAGES = Path(__file__).parents[1] / "docs" / "images"


def strip(folder: Path, camera: int, label: str) -> np.ndarray:
    """Some moments of one episode, side by side."""
    episode = load_episode(folder)
    rows = [round(moment * (len(episode) - 1)) for moment in MOMENTS]
    return labelled(list(episode.videos.values())[camera].read(rows), label)


def labelled(frames: Iterable[np.ndarray], label: str) -> np.ndarray:
    """Frames side by side, with a label on the first."""
    picture = np.hstack([np.pad(frame, ((1, 1), (1, 1), (0, 0)), constant_values=255) for frame in frames])
    (width, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.4, 1)
    picture[1:18, 1 : width + 10] //= 3
    cv2.putText(picture, label, (5, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255), 1, cv2.LINE_AA)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--episode", type=int, default=0, help="Which of the restyled episodes.")
    arguments = parser.parse_args()
    restyled = sorted((arguments.run / "episodes").glob("*-restyled"))[arguments.episode]
    plain = restyled.with_name(restyled.name.replace("restyled", "plain"))
    rows = [strip(plain, 0, "simulated"), strip(plain, 1, "wrist camera"), strip(restyled, 0, "restyled")]
    IMAGES.mkdir(exist_ok=True)
    cv2.imwrite(str(IMAGES / "demo.jpg"), np.vstack(rows)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 90])


if __name__ == "__main__":
    main()
