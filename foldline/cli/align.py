"""`foldline align`: weights that bring synthetic episodes closer to real ones."""

from foldline.cli.comparing import Out, Real, RecipeFile, Stress, Synthetic, write_comparison


def align(
    synthetic: Synthetic, reference: Real, out: Out, recipe: RecipeFile = None, stress: Stress = None
) -> None:
    """Weigh synthetic episodes towards the real ones, and write weights.csv beside the report."""
    write_comparison(synthetic, reference, out, recipe, weights=True, stress=stress)
