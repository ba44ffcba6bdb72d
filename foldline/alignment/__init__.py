"""Comparing synthetic episodes with real ones: descriptors, tests, coverage, gaps, weights and the report."""

from foldline.alignment.assessment import assess
from foldline.alignment.coverage import Coverage, Uncovered
from foldline.alignment.descriptors import Descriptor, Descriptors
from foldline.alignment.envelope import Envelope
from foldline.alignment.findings import Figures, Report
from foldline.alignment.gaps import Gap
from foldline.alignment.layout import Layout
from foldline.alignment.measuring import describe
from foldline.alignment.report import write_report, write_weights
from foldline.alignment.settings import AlignmentSettings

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
    "write_weights",
]
