import json

import polars as pl

from flowsieve.views import terminal_tables
from flowsieve.views.exhibit import Exhibit
from flowsieve.views.json_text import result_json
from flowsieve.views.result import Result
from flowsieve.views.text import safe_cells


def test_escapes_and_markup_stay_text_in_a_terminal(capsys):
    text = "[red]x[/bold] :smile: \x1b]0;title\x07 \u202e"
    terminal_tables.show(
        Result("t", text, {"notes": [text]}, [Exhibit("e", text, {text: [text]}, text)])
    )
    assert capsys.readouterr().out.count(r"[red]x[/bold] :smile: \x1b]0;title\x07 \u202e") == 6


def test_formulas_are_defused_and_numbers_left_alone():
    table = pl.DataFrame({"=head": ["=1+1", " +x", "-x", "@x", "a=b", None], "n": [-1] * 6})
    assert safe_cells(table).to_dict(as_series=False) == {
        "'=head": ["'=1+1", "' +x", "'-x", "'@x", "a=b", None],
        "n": [-1] * 6,
    }


def test_an_undefined_figure_is_null_in_json():
    assert json.loads(result_json(Result("t", "f", {"rate": [float("nan")]})))["rate"] == [None]
