import io

from rich.console import Console

from flowsieve.views.cells import column_text
from flowsieve.views.exhibit import Exhibit
from flowsieve.views.terminal_tables import show_exhibit


def shown(columns, width):
    console = Console(file=io.StringIO(), width=width)
    show_exhibit(Exhibit("name", "Title", columns), console)
    return console.file.getvalue()


def test_a_table_too_wide_for_the_screen_is_continued_with_no_figure_cut():
    counts = {f"count {at}": [1_234_500 + at] for at in range(20)}
    text = shown({"method": ["perceptron-kernel"], **counts}, 80)
    assert max(map(len, text.splitlines())) <= 80
    rows = [line.split() for line in text.splitlines() if line.startswith("perceptron-kernel")]
    assert [cell for row in rows for cell in row[1:]] == [f"{n:,}" for (n,) in counts.values()]


def test_long_text_wraps_between_words_beside_whole_figures():
    rule = " and ".join(["dst_host_serror_rate > 0.985"] * 6)
    text = shown({"rule": [1], "if": [rule], "support": [1_234_567]}, 80)
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("dst_host_serror_rate") == 6 and "1,234,567" in text


def test_fractions_line_up_and_a_tiny_one_is_not_shown_as_zero():
    values = [0.9715, 0.5, None, 0.00000123, float("nan")]
    assert column_text(values, False) == ["0.9715", "0.5000", "–", "1.2e-06", "–"]
