"""`compare --export`: the table for a paper."""

import hashlib
import json
import os
import shutil
import subprocess

import polars as pl
import pytest
from markdown_it import MarkdownIt
from sklearn.naive_bayes import GaussianNB

import flowsieve as fs
from tests.samples import planted, planted_frame

AWKWARD = ["[x] 50% a_b & {c}", r"\input{x}^^5c$#~", "*<b>|`é網\n--", "=1+1"]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    methods = {name: GaussianNB(var_smoothing=10.0**-at) for at, name in enumerate(AWKWARD)}
    planted_frame().write_csv(data := folder / "100%_flows #1.csv")
    fs.compare(fs.read(data), methods).export(folder, data)
    return folder


def test_the_command_records_what_it_takes_to_repeat_it(process, flowsieve, tmp_path):
    planted_frame().write_csv(data := tmp_path / "flows.csv")
    command = ["compare", data, "--methods", "naive-bayes,majority", "--export", tmp_path / "out"]
    assert flowsieve(*command).status == 0  # The next export replaces this one.
    bayes, _ = json.loads(process(*command, "--seed", 7, "--json").out)["results"]
    digest = hashlib.sha256(data.read_bytes()).hexdigest()
    row = pl.read_csv(tmp_path / "out" / "results.csv").row(0, named=True)
    assert (row["data_sha256"], row["split"], row["seed"]) == (digest, "random", 7)
    assert (row["mcc"], row["flowsieve_version"]) == (bayes["mcc"], fs.__version__)
    for name in ("results.tex", "results.md"):
        text = (tmp_path / "out" / name).read_text()
        for part in (
            digest,
            "Seed: 7",
            "at random",
            "scikit-learn",
            f"{100 * bayes['accuracy']:.2f}",
        ):
            assert part in text


@pytest.mark.parametrize(
    "paper",
    [
        None,
        r"\documentclass{article}\begin{document}\input{results}\typeout{READ ON}\end{document}",
        r"\documentclass[twocolumn]{article}\usepackage{booktabs}"
        r"\begin{document}Text.\input{results}\typeout{READ ON}\end{document}",
    ],
)
def test_the_latex_compiles_alone_and_inside_a_paper(paper, awkward):
    if not shutil.which("pdflatex") and not os.environ.get("CI"):
        pytest.skip("pdflatex is not installed")
    name = "paper" if paper else "results"
    (awkward / "paper.tex").write_text(paper or "")
    command = ["pdflatex", "-no-shell-escape", "-halt-on-error", "-interaction=nonstopmode", name]
    done = subprocess.run(command, cwd=awkward, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert f"Output written on {name}.pdf" in done.stdout
    assert ("READ ON" in done.stdout) == bool(paper)


def test_titles_stay_text_in_markdown_and_csv(awkward):
    tokens = MarkdownIt().enable("table").parse((awkward / "results.md").read_text())
    starts = [at for at, token in enumerate(tokens) if token.type == "tr_open"][1:]
    cells = [[(part.type, part.content) for part in tokens[at + 2].children] for at in starts]
    assert cells == [[("text", name.replace("\n", "\\n"))] for name in AWKWARD]
    assert pl.read_csv(awkward / "results.csv")["method"][-1] == "'=1+1"


def test_a_file_of_the_users_own_is_kept(tmp_path):
    (tmp_path / "results.tex").write_text(r"\section{Results}")
    with pytest.raises(fs.InputError, match="left as it is"):
        fs.compare(planted(100), [GaussianNB()]).export(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["results.tex"]


def test_records_from_no_file_are_hashed_by_their_values(tmp_path):
    def digest(seed):
        fs.compare(planted(100, seed), [GaussianNB()]).export(tmp_path)
        return pl.read_csv(tmp_path / "results.csv")["data_sha256"][0]

    assert digest(0) == digest(0) != digest(1)
