"""How closely each built-in arm's stand-in shapes cover its published meshes, in random views.

MENAGERIE_ROOT=FOLDER python -m scripts.check_silhouettes [RIG[=MESHES] ...] [--sheet FILE.png]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np

from foldline.sim1.render import Camera, look_at
from foldline.sim1.rigs import Rig, Setup, published_meshes_at_hand, rig_names
from foldline.sim1.rigs.frames import moved
from foldline.sim1.rigs.shapes import rig_parts

CAMERA = Camera(height=480, width=480, fovy_deg=40)
SUBPIXEL_BITS = 4


def silhouette(rig: Rig, values: np.ndarray, camera_in_world: np.ndarray) -> np.ndarray:
    """[H, W] whether an arm is seen."""
    links, picture = rig.pose(values).link_in_world, np.zeros((CAMERA.height, CAMERA.width), np.uint8)
    for part in rig_parts(rig):
        pixels = CAMERA.project(camera_in_world, moved(links[part.link], part.vertices))[:, :2]
        for corners in np.round(pixels * 2**SUBPIXEL_BITS).astype(np.int32)[part.faces]:
            cv2.fillConvexPoly(picture, corners, 1, cv2.LINE_8, SUBPIXEL_BITS)
    return picture > 0


def silhouette_pairs(name: str, meshes: str, views: int) -> np.ndarray:
    """[views, 2, H, W] one arm as stand-ins and as meshes, within 40 degrees a joint of its start."""
    rigs, rng = [Rig(name, Setup(arms=1, meshes=one)) for one in (None, meshes)], np.random.default_rng(0)
    pairs = []
    for _ in range(views):
        values = np.clip(rigs[0].start + rng.uniform(-0.7, 0.7, len(rigs[0].start)), *rigs[0].limits)
        values[-1] = rng.random()
        places = rigs[0].geom_poses(values)[1:, :3, 3]
        middle, size = (places.min(axis=0) + places.max(axis=0)) / 2, np.linalg.norm(np.ptp(places, axis=0))
        bearing = rng.uniform(0, 2 * np.pi)
        eye = middle + 1.6 * size * np.array([np.cos(bearing), np.sin(bearing), rng.uniform(0, 1)])
        pairs.append([silhouette(rig, values, look_at(eye, middle)) for rig in rigs])
    return np.array(pairs)


def overlaps(pairs: np.ndarray) -> np.ndarray:
    """[views] intersection over union."""
    return pairs.all(axis=1).sum(axis=(1, 2)) / pairs.any(axis=1).sum(axis=(1, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sheet", type=Path, help="Stand-ins alone are red, and meshes alone are blue.")
    parser.add_argument("rigs", nargs="*", help="By default, all. MESHES is as for setup.meshes.")
    options = parser.parse_args()
    sheet, rows = options.sheet, []
    for name, _, given in (rig.partition("=") for rig in options.rigs or rig_names()):
        if meshes := given or published_meshes_at_hand(name):
            pairs = silhouette_pairs(name, meshes, views=40)
            found = overlaps(pairs)
            print(
                f"{name}: median IoU {np.median(found):.3f}, least {found.min():.3f}, of {len(found)} views"
            )
            rows.append(
                np.hstack([255 * np.dstack([theirs, ours & theirs, ours]) for ours, theirs in pairs[:4]])
            )
    if sheet and rows:
        cv2.imwrite(str(sheet), np.vstack(rows).astype(np.uint8))


if __name__ == "__main__":
    main()
