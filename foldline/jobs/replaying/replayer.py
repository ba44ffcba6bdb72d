"""One episode's replay, as a worker runs it: find its set-up, simulate it, draw it and compare."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldline.cluster.actors import CachedArgument
from foldline.datasets import (
    Dataset,
    Episode,
    Form,
    JointMap,
    Schema,
    VideoFile,
    form_of,
    open_dataset,
    read_text,
)
from foldline.datasets.cameras import camera_name, feature_key
from foldline.datasets.identity import Signatures
from foldline.errors import BadInput, errors_in_users_file
from foldline.jobs.recipes.keys import flattened
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.cameras.mounts import resolve_cameras
from foldline.real2sim.joints.guess import joint_map_for
from foldline.real2sim.look.pairs import Replayed
from foldline.real2sim.replay.comparison import compare_episode
from foldline.real2sim.replay.motion import Motion, made_of, replay_motion, untouched_rows
from foldline.real2sim.replay.record import (
    VIDEOS,
    EpisodeReplay,
)
from foldline.real2sim.replay.scenes import ReplayedScene
from foldline.real2sim.replay.views import View
from foldline.real2sim.twin.episodes import fit_episode
from foldline.real2sim.twin.record import EpisodeFit, Twin
from foldline.sim1.cameras import CameraSettings, without_photos
from foldline.sim1.objects.settings import ClothSettings, RopeSettings
from foldline.sim1.render import Look, draw_look
from foldline.sim1.render.photos import PhotoSet, SurfacePhoto, read_photo, read_photo_set
from foldline.sim1.rigs import Rig
from foldline.sim1.scene import usual_tabletop
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import Task, load_task, task_names

_NOT_THE_EPISODES = ("supersample", "response", "fingers", "finger_openings")  # Keys of a camera

Result = tuple[EpisodeReplay, dict[str, VideoFile]]
"""An episode's record, and its simulated videos by feature key."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Replayer(CachedArgument):
    """All that a worker on this machine needs to replay any one episode."""

    source: str
    recipe: Recipe
    twin: Twin
    joint_map: JointMap
    cameras: dict[str, CameraSettings]
    """The recipe's, for each of the dataset's."""
    photo_set: PhotoSet
    task_source: str

    @classmethod
    def of(cls, source: str, dataset: Dataset, recipe: Recipe) -> tuple["Replayer", list[str]]:
        """With a sentence for each guess."""
        given, rig, schema = recipe.reference, Rig(recipe.rig, recipe.setup), dataset.schema
        twin = Twin.load(Path(given.twin)) if given.twin else Twin()
        if any(contact.arm >= len(rig.arms) for fit in twin.episodes for contact in fit.contacts):
            raise BadInput(f"{given.twin}: this twin has more arms than the rig. Run `foldline init` again.")
        if given.joints:
            _require_columns(source, schema, recipe)
            joint_map, notes = JointMap.build(given.joints, schema, rig.joints), list[str]()
        else:
            joint_map, notes = joint_map_for(dataset, (), rig, given.units)
        if not given.twin:
            notes.append("The recipe has no reference.twin, so its cameras are taken as they are written.")
        own = {
            key: camera
            for name, camera in (recipe.cameras or {}).items()
            if (key := feature_key(name)) in schema.cameras
        }
        missing = {
            camera_name(key): "The recipe does not have it." for key in schema.cameras if key not in own
        }
        replayer = cls(
            source=source,
            recipe=recipe,
            twin=twin.model_copy(update={"unfitted": missing | twin.unfitted}),
            joint_map=joint_map,
            cameras=resolve_cameras(own, schema.cameras, rig)[0],
            photo_set=read_photo_set(recipe.look)[0],
            task_source="" if recipe.task in task_names() else read_text(Path(recipe.task)),
        )
        replayer.usual(rig)  # A broken task or material file is found before any work is done.
        return replayer, notes

    @property
    def task(self) -> Task:
        """Whose judge gives the verdicts."""
        return load_task(self.recipe.task, self.task_source)

    def usual(self, rig: Rig) -> Tabletop:
        """The recipe's middle object."""
        recipe, task = self.recipe, self.task
        cloth = recipe.cloth.model_copy(update={"vertices": recipe.cloth.vertices or task.vertices})
        stuff = recipe.rope if task.shape == "rope" else cloth
        scene = recipe.scene.filled(rig.description.workspace, task.size)
        return made_of(usual_tabletop(task.shape, scene, stuff), stuff)

    def fit(self, rig: Rig, recorded: Episode, scratch: Path) -> tuple[EpisodeFit, bool]:
        """The episode's set-up as the recipe now has it, with absolute paths. Also whether it was stored."""
        stored, usual = self.twin.fit_of(recorded), self.usual(rig)
        fit = stored or fit_episode(
            self.twin, rig, self.cameras, self.joint_map.to_rig(recorded), usual, scratch
        )
        folder, tabletop = Path(self.recipe.reference.twin) if stored else scratch, fit.tabletop
        if tabletop:
            stuff = self._stuff("rope" if tabletop.shape == "rope" else "cloth", fit)
            tabletop = made_of(tabletop, stuff, usual.vertices if tabletop.shape == usual.shape else None)
        cameras = {name: self._edited(name, fit.cameras.get(name), folder) for name in self.cameras}
        now = {"tabletop": tabletop, "cameras": cameras, "texture": fit.texture and str(folder / fit.texture)}
        return fit.model_copy(update=now | {"lags": fit.lags | self._edited_lags()}), bool(stored)

    def look(self, fit: EpisodeFit) -> Look:
        """One draw of the recipe's, with no clutter and no jitter, and with the episode's own texture."""
        look = draw_look(self.recipe.look, np.random.default_rng(self.recipe.seed), self.photo_set)
        own: dict[str, object] = {"clutter": ()}
        if fit.texture:
            photo = read_photo(Path(fit.texture))
            own["fabric_photo"] = SurfacePhoto(name=photo.name, digest=photo.digest)
        return look.model_copy(update=own)

    def views(self, recorded: Episode, scratch: Path, motion: Motion | None = None) -> list[Replayed]:
        """Those of the fitted cameras that have video.

        The episode is simulated, unless its `motion` is given.
        """
        rig, _, form = _opened(self)
        fit = self.fit(rig, recorded, scratch)[0]
        motion = motion or replay_motion(rig, self.joint_map.to_rig(recorded), fit.tabletop, fit.contacts)
        return [
            Replayed(
                episode=recorded.name, rig=rig, motion=motion, look=self.look(fit), view=view, video=video
            )
            for view in _views(fit, form.schema)
            if view.name not in self.twin.unfitted and (video := recorded.videos.get(feature_key(view.name)))
        ]

    def replay(self, index: int, number: int, out: Path, scratch: Path) -> Result:
        """The dataset's episode `index` becomes `number`. Its video for the page goes in `out`."""
        (rig, dataset, form), video = _opened(self), f"{VIDEOS}/episode_{number:06d}.webm"
        recorded = dataset.episodes[index]
        episode = self.joint_map.to_rig(recorded)
        for folder in (scratch, out / VIDEOS):
            folder.mkdir(exist_ok=True)
        fit, stored = self.fit(rig, recorded, scratch)
        motion = replay_motion(rig, episode, fit.tabletop, fit.contacts)
        views = _views(fit, form.schema)
        seen = compare_episode(
            *(rig, episode, motion, self.look(fit), views),
            untouched=untouched_rows(fit, len(episode)),
            fps=form.schema.fps,
            shown=out / video,
            scratch=scratch,
        )
        ReplayedScene(
            rig=self.recipe.rig,
            setup=self.recipe.setup,
            cameras={view.name: without_photos(view.settings) for view in views},
            tabletop=fit.tabletop,
            look=self.look(fit),
        ).save(out, number, motion, seen.rows)
        with errors_in_users_file(self.recipe.task):
            verdict = motion.verdict(self.task)
        record = EpisodeReplay(
            name=recorded.name,
            index=number,
            task=recorded.task,
            part="fitted" if stored or recorded in Signatures(self.recipe.reference.fitted) else "held_out",
            rows=seen.rows,
            time=motion.time[list(seen.rows)].round(3).tolist(),
            contacts=fit.contacts,
            material=_material(fit.tabletop),
            own_material=bool(fit.material),
            cameras=seen.cameras,
            verdict=verdict,
            video=video if views else "",
            notes=(*fit.notes, *motion.notes(fit.contacts), *seen.notes),
        )
        return record, {feature_key(name): file for name, file in seen.videos.items()}

    def _stuff(self, section: str, fit: EpisodeFit) -> ClothSettings | RopeSettings:
        """That section of the recipe, with the episode's own values for keys the user has not changed."""
        stuff: ClothSettings | RopeSettings = getattr(self.recipe, section)
        now, usual = (one.model_dump(mode="json") for one in (stuff, type(stuff)()))
        own = {
            key: value
            for key, value in fit.material.items()
            if key in now and now[key] == self.twin.written.get(f"{section}.{key}", usual[key])
        }
        return stuff.model_validate(now | own)

    def _edited_lags(self) -> dict[str, float]:
        """By camera, the middle of a latency that the user has set."""
        stated = flattened(self.recipe, defaults="stated")
        keys = {name: f"sensors.cameras.{name}.latency" for name in self.cameras}
        return {
            name: float(np.mean(stated[key]))
            for name, key in keys.items()
            if key in stated and stated[key] != self.twin.written.get(key)
        }

    def _edited(self, name: str, fitted: CameraSettings | None, folder: Path) -> CameraSettings:
        """A camera where it stood in one episode, with whatever the user has since changed in the recipe."""
        now = self.cameras[name]
        if not fitted:
            return now.in_group(0)
        then, changes = fitted.model_dump(mode="json"), {key: getattr(now, key) for key in _NOT_THE_EPISODES}
        made = self.twin.written | self.twin.held
        for key, value in now:
            if key not in ("moved", "background") and made.get(f"cameras.{name}.{key}") == then[key]:
                changes[key] = value
        return fitted.model_copy(
            update=changes | {"background": fitted.background and str(folder / fitted.background)}
        )


def _views(fit: EpisodeFit, schema: Schema) -> list[View]:
    return [
        View(name=name, settings=camera, size=schema.cameras[feature_key(name)], lag=fit.lags.get(name, 0))
        for name, camera in fit.cameras.items()
    ]


def _material(tabletop: Tabletop | None) -> dict[str, float]:
    if not tabletop:
        return {}
    values = {"bending": tabletop.material.bending, "table_friction": tabletop.material.table_friction}
    section = "rope" if tabletop.shape == "rope" else "cloth"
    return {f"{section}.{key}": float(f"{value:.3g}") for key, value in values.items()}


def _require_columns(source: str, schema: Schema, recipe: Recipe) -> None:
    if missing := [one.column for one in recipe.reference.joints if one.column not in schema.state_names]:
        robot = f"robot_type {schema.robot_type}" if schema.robot_type else "no robot_type"
        raise BadInput(
            f"{source}: this is not from the robot that the recipe is for ({Path(recipe.rig).stem}). It has "
            f"{robot}, and no column '{missing[0]}' among {', '.join(schema.state_names)}. "
            f"Fit a twin of its own with `foldline init RECIPE --reference {source}`."
        )


@functools.lru_cache(maxsize=1)
def _opened(replayer: Replayer) -> tuple[Rig, Dataset, Form]:
    dataset = open_dataset(replayer.source)
    return Rig(replayer.recipe.rig, replayer.recipe.setup), dataset, form_of(dataset.schema, dataset)
