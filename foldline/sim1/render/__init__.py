"""What a picture is made from. Importing this loads no kernels: they come with `render.renderer`."""

from foldline.datasets.episode import Label
from foldline.sim1.render.camera import Camera, Frame, look_at
from foldline.sim1.render.look import Look, draw_look
from foldline.sim1.render.look_settings import LookSettings
from foldline.sim1.render.primitives import primitive_mesh
from foldline.sim1.render.scene import Part, Scene

__all__ = [
    "Camera",
    "Frame",
    "Label",
    "Look",
    "LookSettings",
    "Part",
    "Scene",
    "draw_look",
    "look_at",
    "primitive_mesh",
]
