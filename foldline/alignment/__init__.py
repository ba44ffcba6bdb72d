"""Comparing synthetic episodes with real ones: descriptors, tests, coverage, gaps, weights and the report."""

from foldline.alignment.assessment import assess
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.report.files import write_report
from foldline.alignment.report.result import Report
from foldline.alignment.settings import AlignmentSettings

__all__ = ["AlignmentSettings", "Descriptor", "Descriptors", "Report", "assess", "write_report"]
