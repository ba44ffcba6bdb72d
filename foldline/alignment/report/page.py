"""`index.html`: one page that needs no network and no scripts."""

import jinja2

from foldline.alignment.cautions import STAND_IN
from foldline.alignment.coverage import jeffreys_interval, rollouts_needed
from foldline.alignment.descriptors import Descriptor
from foldline.alignment.findings import Report
from foldline.alignment.report import plots
from foldline.alignment.wording import counted

_MOST_PLOTS = 120
"""Each takes tens of milliseconds, and a table may have thousands of columns."""


def render(report: Report) -> str:
    """The page, with all text escaped."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("foldline.alignment.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["percent"] = "{:.0%}".format
    templates.filters["counted"] = counted
    weighting = report.weighting
    weights = weighting.values if weighting.applied else None

    def plot(descriptor: Descriptor) -> str:
        return plots.distribution(
            report.synthetic.column(descriptor.name), weights, report.real.column(descriptor.name)
        )

    named = [gap.descriptor for gap in report.gaps]
    others = [descriptor for descriptor in report.descriptors if descriptor not in named]
    independent = len(set(report.real.groups))
    return templates.get_template("page.html").render(
        report=report,
        stand_in=STAND_IN,
        warnings=[warning for warning in report.warnings if warning != STAND_IN],
        pictures={descriptor: plot(descriptor) for descriptor in (named + others)[:_MOST_PLOTS]},
        others=others,
        weight_picture=plots.weight_histogram(weighting.values) if weighting.applied else None,
        heaviest=sorted(report.weights.items(), key=lambda item: -item[1])[:5],
        rollouts=len(set(report.synthetic.groups)),
        independent=independent,
        rollouts_needed=rollouts_needed(report.settings.error_level),
        best_lower_bound=jeffreys_interval(1, independent)[0],
        # A kind of episode this common is absent from one sample in twenty.
        missable_share=1 - 0.05 ** (1 / independent),
        colours=plots,
    )
