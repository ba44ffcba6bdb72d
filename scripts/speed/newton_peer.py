"""Newton's VBD cloth on its CPU back end. This runs in an environment of its own."""

import newton
import numpy as np
import warp as wp

from scripts.speed.work import TICK, Run, Work, serve


def prepare(work: Work, substeps: int, iterations: int) -> Run:
    wp.set_device("cpu")
    scene = newton.ModelBuilder()
    scene.add_cloth_mesh(
        pos=wp.vec3(),
        rot=wp.quat_identity(),
        scale=1.0,
        vel=wp.vec3(),
        vertices=[wp.vec3(*point) for point in work.x],
        indices=work.faces.ravel().tolist(),
        density=0.2,
        tri_ke=50.0,
        tri_ka=50.0,
        tri_kd=0.01,
        edge_ke=3e-4,
        edge_kd=1e-6,
        particle_radius=0.001,
    )
    scene.add_ground_plane(cfg=newton.ModelBuilder.ShapeConfig(ke=100.0, kd=0.01, mu=0.5))
    scene.color(include_bending=True)
    model = scene.finalize()
    model.soft_contact_ke, model.soft_contact_kd, model.soft_contact_mu = 100.0, 0.01, 0.5
    free = model.particle_flags.numpy().copy()
    held = free.copy()
    held[work.held] |= int(newton.ParticleFlags.KINEMATIC)
    model.particle_flags.assign(held)
    solver = newton.solvers.SolverVBD(
        model,
        iterations=iterations,
        particle_enable_self_contact=True,
        particle_self_contact_margin=0.002,
        particle_self_contact_gap=0.002,
    )
    pipeline, control = newton.CollisionPipeline(model, soft_contact_gap=0.01), model.control()
    contacts = pipeline.contacts()

    def run(ticks: int | None = None) -> np.ndarray:
        now, later, frames = model.state(), model.state(), []
        for targets in list(work.ticks())[:ticks]:
            model.particle_flags.assign(free if targets is None else held)
            pipeline.collide(now, contacts)
            solver.rebuild_bvh(now)
            for share in np.arange(1, substeps + 1) / substeps:
                if targets is not None:
                    control.particle_target_q.numpy()[work.held] = targets[0] + share * (
                        targets[1] - targets[0]
                    )
                now.clear_forces()
                solver.step(now, later, control, contacts, TICK / substeps)
                now, later = later, now
            frames.append(now.particle_q.numpy().copy())
        return np.array(frames)

    run(1)
    return run


if __name__ == "__main__":
    serve(prepare)
