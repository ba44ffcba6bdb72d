"""`foldline align`: weights that bring synthetic episodes closer to real ones."""

from foldline.cli.comparing import Out, Real, RecipeFile, Synthetic, write_comparison


def align(synthetic: Synthetic, reference: Real, out: Out, recipe: RecipeFile = None) -> None:
    """Weigh synthetic episodes towards the real ones, and write weights.csv beside the report."""
    write_comparison(synthetic, reference, out, recipe, weights=True)
