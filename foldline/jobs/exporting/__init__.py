"""A run's episodes as a dataset for a trainer: `RUN/dataset`, and what `foldline export` makes from it."""

from foldline.jobs.exporting.exporter import Exported, export

__all__ = ["Exported", "export"]
