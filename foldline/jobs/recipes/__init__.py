"""The recipe: its sections, and reading and writing it as TOML."""
