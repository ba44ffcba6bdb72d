"""The plan for one attempt. It depends on the seed and its index, and on nothing that ran before."""

import enum
from functools import partial

import numpy as np

from foldline.errors import errors_in_users_file
from foldline.jobs.job import Job
from foldline.settings import Settings, draw
from foldline.sim1.cameras import group_count, mounted
from foldline.sim1.render import Look, draw_look
from foldline.sim1.render.look import randomised_look
from foldline.sim1.rigs import Rig
from foldline.sim1.scene import draw_tabletop
from foldline.sim1.sensors import Sensors, draw_sensors
from foldline.sim1.tabletop import Tabletop

PHYSICS = 2  # Raised whenever a plan would come to another motion. docs/physics.md lists the versions.


class Stream(enum.IntEnum):
    """Each has random numbers of its own, so that changing the look does not change the motion."""

    TABLETOP = 0
    MOTION = 1
    LOOK = 2
    INSTRUCTION = 3
    STYLE = 4
    SENSORS = 5
    CAMERA_GROUP = 6
    RECOVERY = 7
    NOVELTY = 8
    POSTURE = 9


class Plan(Settings):
    """What one attempt starts from."""

    index: int
    seed: int
    tabletop: Tabletop
    look: Look
    usual_look: Look | None = None
    """The one that a randomised `look` replaces. A restyled copy is filmed in this, which its model knows."""
    instruction: str
    source: str = ""
    """The name of the demonstration that its motion is taken from, if it is."""
    variety: float = 0.0
    displacement: float = 1.0
    """With `variety`, what was drawn from those keys of `[motion.demos]`."""
    sensors: Sensors = Sensors()
    camera_group: int = 0
    """Which of their places the cameras are at. See `CameraSettings.in_group`."""
    physics: int = 1
    """The version of the cloth model and the grasp that simulated it."""


def random_numbers(seed: int, index: int, stream: Stream) -> np.random.Generator:
    """The generator for one part of one attempt."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index, int(stream))))


def plan_attempt(job: Job, index: int) -> Plan:
    """Draw attempt `index`."""
    recipe, shape, sources = job.recipe, job.task.shape, job.library.sources if job.library else ()
    things, look, words, faults = (
        random_numbers(recipe.seed, index, stream)
        for stream in (Stream.TABLETOP, Stream.LOOK, Stream.INSTRUCTION, Stream.SENSORS)
    )
    stuff = recipe.rope if shape == "rope" else recipe.cloth
    source, scene = sources[index % len(sources)] if sources else None, recipe.scene
    novelty, demos = random_numbers(recipe.seed, index, Stream.NOVELTY), recipe.motion.demos
    variety, displacement = draw(novelty, demos.variety), draw(novelty, demos.displacement)
    if source and not source.heaped:
        scene = scene.around(source.tabletop, displacement)
    with errors_in_users_file(recipe.task):
        tabletop = job.task.arrange(draw_tabletop(shape, scene, stuff, things, job.own_mesh), things)
    if source:
        pressed = any(hold.kind == "press" for hold in source.holds)
        hands = {"closed_gaps": source.closed_gaps, "clearances": source.clearances, "pressed": pressed}
        tabletop = tabletop.model_copy(update=hands)
    group = int(random_numbers(recipe.seed, index, Stream.CAMERA_GROUP).integers(group_count(recipe.cameras)))
    cameras = mounted(recipe.cameras, recipe.rig, group)
    usual = job.look or draw_look(recipe.look, look, job.photo_set, cameras)
    instruction = recipe.instructions[words.integers(len(recipe.instructions))]
    other = randomised_look(recipe.look, usual, cameras, instruction)
    return Plan(
        camera_group=group,
        physics=PHYSICS,
        index=index,
        seed=recipe.seed,
        tabletop=tabletop,
        source=source.name if source else "",
        variety=variety,
        displacement=displacement,
        look=other or usual,
        usual_look=other and usual,
        instruction=instruction,
        sensors=draw_sensors(
            recipe.sensors, partial(Rig, recipe.rig, recipe.setup), recipe.cameras or {}, faults
        ),
    )
