"""Comparing synthetic episodes with real ones: descriptors, tests, coverage, gaps, weights and the report."""

from foldline.alignment.assessment import assess
from foldline.alignment.descriptors.built_in import describe
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.descriptors.trace import Layout
from foldline.alignment.envelope.coverage import Coverage, Uncovered
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.findings import Figures
from foldline.alignment.report import write_report
from foldline.alignment.report.result import Report
from foldline.alignment.settings import AlignmentSettings
from foldline.alignment.statistics.gaps import Gap

__all__ = [
    "AlignmentSettings",
    "Coverage",
    "Descriptor",
    "Descriptors",
    "Envelope",
    "Figures",
    "Gap",
    "Layout",
    "Report",
    "Uncovered",
    "assess",
    "describe",
    "write_report",
]
