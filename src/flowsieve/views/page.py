"""Filling the HTML templates, with all text escaped."""

from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from flowsieve.views.cells import shortened
from flowsieve.views.text import printable

LONGEST_PARAGRAPH = 2_000
"""A warning can quote the user's text, which has no bound of its own."""


def environment(**filters: Any) -> Environment:
    """Every value is escaped, and its control characters are spelled out."""
    templates = Environment(
        loader=PackageLoader("flowsieve.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    templates.filters.update(filters)
    return templates


def render(template: str, **values: Any) -> str:
    # Imported here, so that pages which draw no chart never load Matplotlib.
    from flowsieve.views.layout import arrange

    templates = environment(
        arrange=arrange, shortened=partial(shortened, longest=LONGEST_PARAGRAPH)
    )
    return templates.get_template(template).render(**values)
