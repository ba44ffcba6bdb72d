"""One contender's pictures of the published ALOHA scene, at 640x480 with shadows, as its arms move.

python -m scripts.speed.pictures foldline|mujoco SCENE.xml FRAMES OUT.npz
"""

import os
import sys
import time
from collections.abc import Callable

import numpy as np

from scripts.speed.work import peak_memory

os.environ.update(MUJOCO_GL="osmesa", LP_NUM_THREADS="0")

import mujoco

HEIGHT, WIDTH, CAMERA = 480, 640, "overhead_cam"
Draw = Callable[[mujoco.MjData], np.ndarray]


def with_mujoco(model: mujoco.MjModel) -> Draw:
    renderer = mujoco.Renderer(model, HEIGHT, WIDTH)

    def draw(data: mujoco.MjData) -> np.ndarray:
        renderer.update_scene(data, CAMERA)
        return renderer.render()

    return draw


def with_foldline(model: mujoco.MjModel) -> Draw:
    """Every visible geom, on Foldline's textured table in place of the model's, with a towel besides."""
    from foldline.sim1.render import Camera, LookSettings, Scene, draw_look
    from foldline.sim1.render.renderer import Renderer
    from foldline.sim1.rigs.shapes import geom_part
    from foldline.sim1.tabletop import Tabletop

    geoms = [
        g
        for g in map(model.geom, range(model.ngeom))
        if g.group < 3 and g.type != mujoco.mjtGeom.mjGEOM_PLANE
    ]
    tabletop, towel = model.mesh("tabletop").id, Tabletop(width=0.3, length=0.3)
    parts, look = (
        [geom_part(model, g.id) for g in geoms if g.dataid != tabletop],
        draw_look(LookSettings(), np.random.default_rng(0)),
    )
    table = (-0.61, 0.61, -0.37, 0.37)
    renderer = Renderer(
        Scene(parts=parts, cloth_faces=towel.mesh.faces, cloth_uv=towel.mesh.rest, table=table, look=look)
    )
    camera = Camera(height=HEIGHT, width=WIDTH, fovy_deg=float(model.camera(CAMERA).fovy[0]))
    links, eye, cloth = np.tile(np.eye(4), (model.nbody, 1, 1)), np.eye(4), towel.positions()

    def draw(data: mujoco.MjData) -> np.ndarray:
        links[:, :3, :3], links[:, :3, 3] = data.xmat.reshape(-1, 3, 3), data.xpos
        eye[:3, :3], eye[:3, 3] = data.camera(CAMERA).xmat.reshape(3, 3), data.camera(CAMERA).xpos
        renderer.pose(links, cloth)
        return renderer.draw(camera, eye).rgb

    return draw


def main(name: str, scene: str, frames: str, out: str) -> None:
    model = mujoco.MjModel.from_xml_path(scene)
    model.cam_sensorsize[:] = 0  # For square pixels
    data, began = mujoco.MjData(model), time.process_time()
    mujoco.mj_resetDataKeyframe(model, data, 0)
    mujoco.mj_forward(model, data)
    draw = {"foldline": with_foldline, "mujoco": with_mujoco}[name](model)
    picture = draw(data)
    setup, spent = time.process_time() - began, 0.0
    for turn in np.linspace(0.4, 0, int(frames)):
        data.qpos[[0, 8]] = turn
        mujoco.mj_forward(model, data)
        began = time.process_time()
        picture = draw(data)
        spent += time.process_time() - began
    np.savez(out, frames=picture, setup=setup, spent=spent / int(frames), memory=peak_memory())


if __name__ == "__main__":
    main(*sys.argv[1:])
