"""Filling the HTML templates, with all text escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from flowsieve.views.cells import shortened
from flowsieve.views.layout import arrange
from flowsieve.views.text import printable

LONGEST_PARAGRAPH = 2_000
"""A warning can quote the user's text, which has no bound of its own."""


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("flowsieve.views"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters.update(
        arrange=arrange, shortened=lambda text: shortened(text, LONGEST_PARAGRAPH)
    )
    return environment.get_template(template).render(**values)
