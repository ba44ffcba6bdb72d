"""Looking at a recipe before running it: its cameras against the real ones, and what it would cost."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2

from foldline.cluster.session import local_cores
from foldline.datasets import CameraFormat
from foldline.datasets.cameras import feature_key
from foldline.errors import BadInput
from foldline.jobs.generation.reach import reach_notes
from foldline.jobs.job import Job
from foldline.jobs.preview.cost import estimate, estimate_text, run_pilot, timed
from foldline.jobs.preview.sheets import Picture, contact_sheet, draw_rows, middle_plan, usual_moments
from foldline.jobs.recipes.reader import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import has_video, learns_from_video, resolve
from foldline.real2sim.frames import Moment, Recorded
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.rigs import Rig
from foldline.sim1.video import shot
from foldline.storage import manifest
from foldline.storage.files import read_json

FORMAT_VERSION = 1

_RECORD = "preview.json"
_SHEET = re.compile(r"sheet-[\w.-]+\.png")
_TINY = CameraFormat(height=16, width=16)


@dataclass(frozen=True, kw_only=True)
class Preview:
    """What there is to show."""

    sheets: dict[Path, bool]
    """Each contact sheet, and whether it has real frames."""
    estimate: str
    """Empty without a pilot."""


def preview_recipe(
    recipe: Recipe,
    out: Path,
    *,
    frames: Sequence[tuple[str, int]] = (),
    attempts: int = 4,
    workers: int | None = None,
    reporter: Reporter | None = None,
) -> Preview:
    """Write a contact sheet for each camera to `out`, then run a pilot of `attempts`, unless that is 0.

    `frames` are the episodes and frames to show, in place of the usual ones.
    """
    reporter, source = reporter or Reporter(), recipe.reference.path
    earlier = _earlier_sheets(out, source)
    manifest.check_files(out, [_RECORD, *earlier])
    if frames and not source:
        raise BadInput("--frame chooses among real frames, and the recipe has no reference.path. Set one.")
    reference = Reference.named_by(recipe.reference)
    job = _resolved(recipe, reference, reporter)
    rig = Rig(job.recipe.rig, job.recipe.setup)
    recorded = Recorded(reference, job.joint_map(rig, reference.dataset.schema)) if reference else None
    chosen = [recorded.moment(*frame, "--frame") for frame in frames] if recorded else []
    cameras = job.recipe.cameras or {rig.mounts[0]: CameraSettings(mount=rig.mounts[0])}
    paths = _sheet_paths(out, list(cameras), earlier)

    plan = middle_plan(job)
    sheets: dict[Path, bool] = {}
    pictures: dict[str, bytes] = {}
    usual = CameraFormat(height=rig.description.recording.height, width=rig.description.recording.width)
    with reporter.stage("draw") as progress:
        progress(0, len(cameras))
        _, warming = timed(draw_rows, plan, rig, "", shot("", CameraSettings(), _TINY, rig), [])
        for name, camera in cameras.items():
            key = feature_key(name)
            # Marks are in the recorded video's pixels, whatever size the recipe exports.
            size = (reference.dataset.schema if reference else job.schema).cameras.get(key, usual)
            moments: Sequence[Moment] = chosen or (usual_moments(recorded, key) if recorded else [])
            rows = draw_rows(plan, rig, key, shot(name, camera, size, rig), moments)
            real = rows[0].real is not None
            if reference and not real:
                reporter.note(f"There is no video from {name} to show, so its scene is drawn alone.")
            title = f"{name}: {size.width}x{size.height}, mount {camera.mount}"
            pictures[paths[name].name] = _png(contact_sheet(title, rows))
            sheets[paths[name]] = real
            progress(len(sheets), len(cameras))
    names = list(pictures)
    out.mkdir(parents=True, exist_ok=True)
    manifest.adopt(out, [_RECORD, *earlier])
    with manifest.new_files(out, remove=earlier) as scratch:
        (scratch / _RECORD).write_text(_record(names), encoding="utf-8")
        for name, picture in pictures.items():
            (scratch / name).write_bytes(picture)
    if not attempts:
        return Preview(sheets=sheets, estimate="")

    fitting = len(reference.fitting.episodes) if reference else 0
    pilot, workers = run_pilot(job, attempts, warming, fitting, reporter), workers or local_cores()
    found = estimate(job, pilot, workers)
    record = _record(names, workers=workers, pilot=asdict(pilot), estimate=found and asdict(found))
    manifest.write_text(out / _RECORD, record)
    return Preview(sheets=sheets, estimate=estimate_text(job, pilot, found, workers))


def _resolved(recipe: Recipe, reference: Reference | None, reporter: Reporter) -> Job:
    if not reference:
        reporter.note("The recipe has no reference.path, so the simulated scene is drawn alone.")
    elif learns_from_video(recipe.craft) and not has_video(reference):
        recipe = changed(recipe, ["craft.backend=none"], "preview")
        reporter.note("The reference has no video to restyle after: generate will need craft.backend 'none'.")
    job, notes = resolve(recipe, reference)
    if not job.recipe.cameras:
        notes.append("The job has no cameras, so the scene is drawn from the rig's first mount.")
    for note in (*notes, *reach_notes(job)):
        reporter.note(note)
    return job


def _earlier_sheets(out: Path, source: str) -> set[str]:
    """The only files that may be replaced. A user's own, such as their marks, can lie beside them."""
    if source and out.resolve().is_relative_to(source):
        raise BadInput(f"{out}: this lies in the reference, {source}. Choose another folder.")
    if (out / _RECORD).is_file():
        record = read_json(out / _RECORD)
        if record.get("kind") == "foldline preview" and isinstance(record.get("sheets"), list):
            return {name for name in record["sheets"] if isinstance(name, str) and _SHEET.fullmatch(name)}
    if out.exists() and (not out.is_dir() or any(manifest.counts(path.name) for path in out.iterdir())):
        raise BadInput(f"{out}: this holds something other than a preview. Choose a new or empty folder.")
    return set()


def _sheet_paths(out: Path, cameras: Sequence[str], earlier: set[str]) -> dict[str, Path]:
    """A camera's name comes from the dataset, and may be no name for a file."""
    stems = [re.sub(r"[^\w.-]", "_", name)[:80] or "_" for name in cameras]
    if len({stem.lower() for stem in stems}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems)]
    paths = {name: out / f"sheet-{stem}.png" for name, stem in zip(cameras, stems, strict=True)}
    for path in paths.values():
        if path.exists() and path.name not in earlier:
            raise BadInput(f"{path}: no preview wrote this file. Move it, or choose another folder.")
    return paths


def _record(sheets: list[str], **more: object) -> str:
    record = {"kind": "foldline preview", "format_version": FORMAT_VERSION, "sheets": sheets, **more}
    return json.dumps(record, indent=2) + "\n"


def _png(picture: Picture) -> bytes:
    return cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()
