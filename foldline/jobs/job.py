"""A job: a recipe with nothing left out, and the form of the dataset that it makes."""

from dataclasses import dataclass, replace

from foldline.datasets import CameraFormat, JointColumn, JointMap, Schema, propose_joint_map, writable
from foldline.errors import BadInput
from foldline.jobs.cameras import feature_key, resolve_cameras
from foldline.jobs.recipe import Recipe
from foldline.jobs.recipe_reading import changed
from foldline.jobs.reference import Reference
from foldline.sim1.rigs import Rig
from foldline.sim1.scene import SceneSettings
from foldline.sim1.tasks import load_task

_STAND_IN_SEED = 2**61  # Far from any seed that someone would type


@dataclass(frozen=True, kw_only=True)
class Job:
    """All that a worker needs to know. It holds none of the reference's data."""

    recipe: Recipe
    schema: Schema

    def joint_map(self, rig: Rig) -> JointMap:
        """Between the rig's joints and the dataset's columns."""
        return JointMap.build(self.recipe.reference.joints or own_columns(rig), self.schema, rig.joints)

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
        return replace(self, recipe=changed(self.recipe, [*settings.set, *own], "reference.stand_in.set"))


def own_columns(rig: Rig) -> tuple[JointColumn, ...]:
    """The columns and units in which this rig usually records."""
    usual = rig.description.recording
    return tuple(
        JointColumn(
            column=joint + usual.column_suffix,
            joint=joint,
            scale=usual.gripper_scale if index in rig.grippers else usual.angle_scale,
        )
        for index, joint in enumerate(rig.joints)
    )


def resolve(recipe: Recipe, reference: Reference | None) -> tuple[Job, list[str]]:
    """Fill in what `recipe` leaves out, and check it. Also gives a sentence for each guess and repair."""
    rig = Rig(recipe.rig, recipe.setup)
    usual, joints = rig.description.recording, recipe.reference.joints
    notes: list[str] = []
    if reference:
        schema = reference.dataset.schema
        if not joints:
            proposed, notes = propose_joint_map(reference.fitting, rig.joints)
            joints = tuple(proposed)
    else:
        columns = joints or own_columns(rig)
        schema = Schema(
            fps=usual.fps,
            robot_type=usual.robot_type,
            state_names=tuple(entry.column for entry in columns),
            action_names=tuple(entry.action_column or entry.column for entry in columns),
            cameras={},
        )

    cameras, guesses = resolve_cameras(recipe.cameras, schema.cameras if reference else None, rig)
    formats = {}
    for name, camera in cameras.items():
        recorded = schema.cameras.get(feature_key(name), CameraFormat(height=usual.height, width=usual.width))
        formats[feature_key(name)] = replace(
            recorded, height=camera.height or recorded.height, width=camera.width or recorded.width
        )
    wanted = replace(schema, fps=recipe.fps or schema.fps, cameras=formats)
    if reference and (round(wanted.fps), wanted.cameras) != (round(schema.fps), schema.cameras):
        notes.append(
            "The recipe's fps or cameras are not the reference's, so LeRobot will not merge the two."
        )
    exported, repairs = writable(wanted)

    filled = {
        "fps": int(exported.fps),
        "instructions": recipe.instructions or load_task(recipe.task).instructions,
        "reference": recipe.reference.model_copy(update={"joints": joints}),
        "setup": rig.setup,
        "cameras": cameras,
        "scene": SceneSettings(**recipe.scene.ranges(rig.description.workspace)),
    }
    # Reading it afresh holds what came from the reference to the limits of any recipe.
    job = Job(recipe=changed(recipe.model_copy(update=filled), [], "The reference"), schema=exported)
    job.joint_map(rig)
    _check_reference_is_usable(job, reference)
    return job, [*notes, *guesses, *repairs]


def has_video(reference: Reference) -> bool:
    """Whether there is anything for restyling to learn from."""
    return any(episode.videos for episode in reference.fitting.episodes)


def _check_reference_is_usable(job: Job, reference: Reference | None) -> None:
    stands_in = not reference and job.recipe.reference.stand_in.episodes > 0
    if stands_in:
        job.stand_in()
    filmed = has_video(reference) if reference else stands_in and bool(job.schema.cameras)
    if job.recipe.craft.backend != "none" and not filmed:
        raise BadInput(
            "Restyling learns from the reference's video, and there is none. "
            "Give a reference with video, or set craft.backend to 'none'."
        )
