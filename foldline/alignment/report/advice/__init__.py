"""From gaps to what would close them."""
