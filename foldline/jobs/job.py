"""A job: a recipe with nothing left out, and the form of the dataset that it makes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from foldline.cluster.actors import CachedArgument
from foldline.datasets import JointMap, Schema
from foldline.jobs.recipes.reader import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.joints.guess import own_columns
from foldline.sim1.demos.library import Library
from foldline.sim1.render import Look
from foldline.sim1.render.photos import Photo, PhotoSet, read_photo_set
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.catalog import carry, load_arm, rig_names
from foldline.sim1.tabletop import MeshRecord
from foldline.sim1.tasks import Task, load_task

_STAND_IN_SEED = 2**61  # Far from any seed that someone would type


@dataclass(frozen=True, kw_only=True)
class Job(CachedArgument):
    """All that a worker needs to know. Of the reference's data, it holds only the fitting part's motion."""

    recipe: Recipe
    schema: Schema
    own_mesh: MeshRecord | None = None
    task_source: str = ""
    """The text of a user's task file."""
    library: Library | None = None
    """The demonstrations that motion is taken from, if it is."""
    photo_set: PhotoSet = field(default_factory=PhotoSet)
    """The photos that the recipe names, reduced."""
    backgrounds: Mapping[str, Photo] = field(default_factory=dict)
    """Those that its cameras name, by path."""
    inputs: Mapping[str, str] = field(default_factory=dict)
    """By recipe key, a fingerprint of a user's task, rig, photos or demonstrations. A run is tied to it."""
    look: Look | None = None
    """The one that every attempt has, as in a single lab, in place of what the recipe draws."""

    @property
    def task(self) -> Task:
        """What the arms are asked to do."""
        return load_task(self.recipe.task, self.task_source)

    def joint_map(self, rig: Rig, schema: Schema | None = None) -> JointMap:
        """Between the rig's joints and the dataset's columns, or those of the reference's wider `schema`."""
        given = self.recipe.reference
        return JointMap.build(
            given.joints or own_columns(rig), schema or self.schema, rig.joints, given.derived
        )

    def installer(self) -> Callable[[], None] | None:
        """A worker is given the arm as prepared from the driver's files, unless it is built in."""
        rig, meshes = self.recipe.rig, self.recipe.setup.meshes
        if not meshes and rig in rig_names():
            return None
        return partial(carry, {(rig, one): load_arm(rig, one) for one in (meshes, None)})

    def stand_in(self) -> "Job":
        """The job that simulates a reference for this one: the same robot, in a somewhat different world."""
        settings = self.recipe.reference.stand_in
        own = [
            f"episodes={settings.episodes}",
            f"seed={self.recipe.seed ^ _STAND_IN_SEED}",
            "reference.stand_in={episodes = 0, set = []}",
            "craft={backend = 'none'}",
            "export={}",
        ]
        # A material that it names replaces the ranges which were filled in from the recipe's.
        named = {change.partition("=")[0].strip() for change in settings.set}
        fresh = [
            f"{name}={{vertices = {getattr(self.recipe, name).vertices}}}"
            for name in ("cloth", "rope")
            if f"{name}.material" in named
        ]
        recipe = changed(self.recipe, [*fresh, *settings.set, *own], "reference.stand_in.set")
        photo_set = (
            read_photo_set(recipe.look)[0]
            if any(key.endswith("_photos") for key in named)
            else self.photo_set
        )
        return replace(
            self, recipe=recipe, photo_set=photo_set, inputs={**self.inputs, **photo_set.fingerprints()}
        )


class Unarranged(Job):
    """A job whose plans run none of a user's code, which may fail."""

    @property
    def task(self) -> Task:
        task = super().task
        return replace(task, arrange=lambda tabletop, rng: tabletop) if self.task_source else task
