"""`Result`: what a command found, as JSON values and as exhibits."""

from collections.abc import Iterable
from typing import Any

from flowsieve.views.exhibit import Exhibit


class Result(dict[str, Any]):
    """A command's JSON object, whose keys are also attributes, with what to show people."""

    def __init__(
        self, title: str, finding: str, values: dict[str, Any], exhibits: Iterable[Exhibit] = ()
    ) -> None:
        """`finding` is a sentence or two. `values` may hold "warnings" and "notes" to show."""
        super().__init__(values)
        self.title = title
        self.finding = finding
        self.exhibits = {exhibit.name: exhibit for exhibit in exhibits if exhibit.height}

    def _repr_html_(self) -> str:
        # Imported here, so that a command which draws nothing never loads the templates.
        from flowsieve.views.page import render

        return render("fragment.html", results=[self])

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]
