"""A report as files."""

from foldline.alignment.report.files import write_report, write_weights

__all__ = ["write_report", "write_weights"]
