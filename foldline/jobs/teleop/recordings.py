"""The episodes that were kept. Their states are saved at once, and the dataset is written from those.

They lie in `DATASET.teleop`, since a dataset's own folder is replaced whole with each episode.
"""

import json
import multiprocessing
import signal
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from filelock import FileLock

from foldline.datasets import write_lerobot
from foldline.datasets.arrays import ArrayFile
from foldline.datasets.episode import Scalar
from foldline.datasets.store import load_episode, save_episode
from foldline.errors import BadInput, FellShort
from foldline.jobs.attempts.render import render_episode
from foldline.jobs.job import Job
from foldline.jobs.recipes.keys import with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.resuming import changed_keys
from foldline.jobs.runs.access import refuse_to_write_in_inputs
from foldline.jobs.runs.attempt import load_attempt, load_rollout, save_attempt
from foldline.jobs.runs.plan import Plan
from foldline.jobs.runs.run import Run, by_key, episode_name
from foldline.jobs.teleop.recipe import contacts_of, write_recipe
from foldline.jobs.teleop.session import one_lab
from foldline.real2sim.reference import Reference, ReferenceSettings
from foldline.real2sim.twin.record import KnownScene
from foldline.reporter import Reporter
from foldline.sim1.rollout import Rollout
from foldline.storage import atomic, manifest
from foldline.storage.output import OutputFolder, is_free
from foldline.storage.uris import is_uri

_FORMAT_VERSION = 1
# Each episode has its own layout, motion and faults. All else must be alike throughout a dataset.
_FREE_TO_CHANGE = (
    *("episodes", "instructions", "motion", "sensors", "craft", "alignment"),
    *(f"scene.{key}" for key in ("x", "y", "yaw_deg", "waviness_deg")),
    *(f"reference.{key}" for key in ReferenceSettings.model_fields if key not in ("joints", "derived")),
)


class Recordings:
    """One dataset's."""

    def __init__(self, out: str, job: Job, recipe: Recipe) -> None:
        """`job` films the episodes. `recipe` is the user's, resolved, with all its ranges."""
        if is_uri(out):
            raise BadInput(f"--out {out}: give a folder on this machine.")
        self.dataset, self.job, self._recipe = Path(out).expanduser().resolve(), job, recipe
        self.folder = self.dataset.with_name(f"{self.dataset.name}.teleop")
        self._attempts, self._episodes = self.folder / "attempts", self.folder / "episodes"

    @contextmanager
    def held(self) -> Iterator[None]:
        """For one `teleop`, which adds to what is there."""
        refuse_to_write_in_inputs(self._recipe, Run(self.dataset))
        if not is_free(self.dataset) and not self.kept():
            raise BadInput(
                f"{self.dataset}: this holds something other than the episodes of {self.folder.name}. "
                "Choose a new or empty folder."
            )
        manifest.check_folder(self.dataset)

        def begin(earlier: dict[str, Any] | None) -> dict[str, Any]:
            before = earlier.get("recipe") if earlier and self.kept() else None
            if before and (other := changed_keys(before, self._recipe, _FREE_TO_CHANGE)):
                was = by_key(before).get(other[0])
                raise BadInput(
                    f"{self.dataset}: its episodes were made with another recipe, in which {other[0]} was "
                    f"{'left out' if was is None else json.dumps(was)[:60]}. "
                    "Change it back, or choose a new folder."
                )
            fields = self._recipe.model_dump(mode="json", exclude_none=True)
            return {"format_version": _FORMAT_VERSION, "recipe": fields}

        output = OutputFolder(
            path=self.folder, kind="a teleoperation", record="teleop.json", version=_FORMAT_VERSION
        )
        with output.claim(begin):
            yield

    def kept(self) -> list[int]:
        """The numbers of their layouts, in the order of the dataset."""
        return sorted(int(path.name) for path in self._attempts.glob("*") if path.name.isdecimal())

    def keep(self, plan: Plan, rollout: Rollout) -> None:
        """From here on it cannot be lost."""
        atomic.remove(self._episodes / episode_name(plan.index, "plain"))  # Of one that the user deleted
        save_attempt(self._attempts / f"{plan.index:06d}", plan, None, rollout)

    def write(self) -> tuple[int, str]:
        """Film what is new, and write the dataset and its recipe. It gives their number, and what is next."""
        job, written, advice = self.job, list[int](), ""
        self._episodes.mkdir(exist_ok=True)
        with FileLock(self._episodes / ".lock"):  # A writer outlives a `teleop` that was killed.
            atomic.sweep(self._episodes)
            while (kept := self.kept()) != written:
                made = [self._made(index) for index in kept]
                episodes = [load_episode(self._episodes / episode_name(index, "plain")) for index in kept]
                write_lerobot(self.dataset, job.schema, episodes)
                written, advice = kept, write_recipe(self.folder, self.dataset, self._recipe, job, made)
        return len(written), advice

    def _made(self, index: int) -> tuple[Plan, ArrayFile]:
        """Film it, unless that is done. Its states are left on disk, since the recipe needs few of them."""
        attempt, out = self._attempts / f"{index:06d}", self._episodes / episode_name(index, "plain")
        plan = load_attempt(attempt).plan
        if not out.exists():
            rollout = load_rollout(attempt)
            with tempfile.TemporaryDirectory(prefix=atomic.MARK, dir=self._episodes) as scratch:
                episode = render_episode(self.job, plan, rollout, Path(scratch))
                bases = self._recipe.bare_rig().bases
                scene = KnownScene(bases=bases, tabletop=plan.tabletop, contacts=contacts_of(rollout.holding))
                own: dict[str, Scalar] = {"teleoperated": True}
                own |= {} if plan.tabletop.crumple else {"scene": scene.model_dump_json()}
                episode = replace(episode, provenance={**episode.provenance, **own})
                save_episode(out, episode, self.job.schema.fps)
        return plan, ArrayFile(attempt / "states.npz")


def open_recordings(recipe: Recipe, out: str, reporter: Reporter) -> Recordings:
    """A reference gives only its columns, frame rate and cameras."""
    plain = with_values(recipe, {"craft.backend": "none"})
    job, notes = resolve(plain, Reference.named_by(recipe.reference), learn=False)
    for note in notes:
        reporter.note(note)
    return Recordings(out, one_lab(job), job.recipe.model_copy(update={"craft": recipe.craft}))


class Writer:
    """It runs `Recordings.write` in another process, so that the scene stays live."""

    def __init__(self, recordings: Recordings) -> None:
        self._recordings, self.written, self.advice, self.fault = recordings, 0, "", ""
        self._process: BaseProcess | None = None
        self._result: Connection
        self._asked = 0
        self.kept = len(recordings.kept())
        """Whoever keeps another episode adds it here."""

    def poll(self, wait: bool = False) -> None:
        """Take the last one's result, and start another if there is more to write."""
        if wait:  # An interrupt may have come between keeping an episode and counting it.
            self.kept = len(self._recordings.kept())
        while True:
            if self._process and self._result.poll(None if wait else 0):
                try:
                    self.written, self.advice, self.fault = self._result.recv()
                except EOFError:
                    self.fault = "The process that writes the dataset was killed."
                self._process.join()
                self._process = None
            if not self._process and self.kept > max(self._asked, self.written):
                context = multiprocessing.get_context("spawn")
                (self._result, theirs), self._asked = context.Pipe(duplex=False), self.kept
                self._process = context.Process(target=_write, args=(self._recordings, theirs))
                self._process.start()
                theirs.close()
            if not (wait and self._process):
                return


def _write(recordings: Recordings, result: Connection) -> None:
    for number in (signal.SIGINT, signal.SIGHUP):  # It finishes, whatever becomes of its parent.
        signal.signal(number, signal.SIG_IGN)
    try:
        found = (*recordings.write(), "")
    except (BadInput, FellShort, OSError) as error:
        found = 0, "", str(error)
    with suppress(BrokenPipeError):
        result.send(found)
