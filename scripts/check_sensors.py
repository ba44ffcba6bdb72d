"""The figures in docs/results.md.

python -m scripts.check_sensors [planted] [colours] [recordings] [yields] [--trials N] [--sheet FILE]

`recordings` needs FOLDLINE_TEST_DATA.
"""

import argparse
import os
from pathlib import Path

import cv2

from scripts.sensors.planted import colours, planted
from scripts.sensors.recordings import recordings
from scripts.sensors.sheet import sheet
from scripts.sensors.yields import yields

PARTS = ("planted", "colours", "recordings", "yields")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--trials", type=int, default=20, help="Episodes in each case.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sheet", type=Path, help="Draw each camera fault into this picture.")
    options = parser.parse_args()
    parts, data = options.parts or (() if options.sheet else PARTS), os.environ.get("FOLDLINE_TEST_DATA")
    if set(parts) - set(PARTS):
        parser.error(f"choose from {', '.join(PARTS)}")
    if "recordings" in parts and not data:
        parser.error("set FOLDLINE_TEST_DATA (see docs/development.md), or leave out `recordings`")
    cv2.setNumThreads(1)
    if options.sheet:
        sheet(options.sheet)
    if "recordings" in parts and data:
        recordings(Path(data))
    if "planted" in parts:
        planted("so101", 30, options.trials, options.seed)
        planted("aloha", 25, options.trials, options.seed + 1)
    if "colours" in parts:
        colours(8, options.seed)
    if "yields" in parts:
        yields(options.trials, options.seed)


if __name__ == "__main__":
    main()
