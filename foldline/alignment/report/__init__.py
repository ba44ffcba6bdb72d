"""A report as files."""

from foldline.alignment.report.files import write_report

__all__ = ["write_report"]
