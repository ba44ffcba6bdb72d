"""The figures in docs/physics.md.

python -m scripts.check_physics
"""

from foldline.sim1.mpm.solver import ClothSolver
from scripts.physics.folding import fold_and_peel


def main() -> None:
    solver = ClothSolver(1024)
    for vertices in (17, 25):
        fold = fold_and_peel(solver, vertices)
        print(
            f"Fold, {vertices}x{vertices}: layers at most {1000 * fold.gap:.1f} mm apart "
            f"({1000 * fold.loop:.1f} mm in the crease's loop), {fold.crossings} crossings, "
            f"peeling drags {1000 * fold.drag:.1f} mm"
        )


if __name__ == "__main__":
    main()
