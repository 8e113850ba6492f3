"""The manual against the product. A block marked ``<!-- not run: why -->`` is only parsed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import flowsieve as fs
from flowsieve.cli.app import COMMANDS, make_app
from flowsieve.methods.registry import METHODS
from flowsieve.studies.baselines import BASELINES
from flowsieve.studies.datasets import locate
from flowsieve.studies.simulate import simulate_day, write_zeek_log
from flowsieve.studies.simulated_office import simulate_office

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .*? -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND_LINE = re.compile(r"(?:^|\| |bin/)flowsieve ([^>|\n]*)", re.MULTILINE)

# The package is already installed, and the tests already running.
PRELUDE = """
pip() { :; }
pytest() { :; }
uv() { [ "$1" = run ] && "${@:2}"; }
"""


def text(page):
    return (ROOT / page).read_text()


def code(page, language):
    blocks = BLOCK.findall(text(page))
    return "".join(body for skipped, kind, body in blocks if kind == language and not skipped)


def run(folder, *command):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "FLOWSIEVE_MIRROR": "no-downloads:",
    }
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def follow(page, folder):
    """Run a page's commands as one script, and then its Python as another."""
    printed = run(folder, "bash", "-euo", "pipefail", "-c", PRELUDE + code(page, "sh"))
    return printed + run(folder, sys.executable, "-c", code(page, "python"))


def assert_shows(page, printed):
    """The output that a page quotes is real. Digits may differ from one processor to another."""

    def shape(line):
        return re.sub(r"\d[\d,.]*", "0", " ".join(line.split()))

    quoted = [shape(line) for line in code(page, "text").splitlines() if line.strip(" …")]
    assert quoted
    assert [line for line in quoted if line not in shape(printed)] == []


def test_the_readme(tmp_path):
    simulate_office().write(tmp_path / "logs")
    for day, name in enumerate(["conn.log", "later-conn.log"]):
        write_zeek_log(simulate_day(day), tmp_path / name)
    assert_shows("README.md", follow("README.md", tmp_path))


def test_ci_runs_the_readmes_test_command():
    assert text(".ci/run").splitlines()[-1] in code("README.md", "sh")


def test_the_defenders_tutorial(tmp_path):
    printed = follow("docs/tutorial-defender.md", tmp_path)
    assert_shows("docs/tutorial-defender.md", printed)
    assert "{id." not in printed
    assert not fs.read(tmp_path / "monday.log").is_labelled.any()
    assert "203.0.113.14" in (tmp_path / "alerts.json").read_text()


def test_the_researchers_tutorial(tmp_path, data, monkeypatch):
    monkeypatch.setenv("FLOWSIEVE_DATA", str(data))
    if not shutil.which("pdflatex") and not os.environ.get("CI"):
        pytest.skip("needs pdflatex")
    locate("nsl-kdd")
    follow("docs/tutorial-researcher.md", tmp_path)
    assert (tmp_path / "roc.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "paper.pdf").read_bytes().startswith(b"%PDF")


def test_the_example(tmp_path):
    write_zeek_log(simulate_day(0), tmp_path / "day.log")
    printed = run(tmp_path, sys.executable, ROOT / "examples/own_method.py", "day.log")
    assert "mine without simulated_port_scan: caught" in printed


@pytest.mark.parametrize("page", PAGES)
def test_every_command_line_parses(page):
    app = make_app()
    for _, _, body in BLOCK.findall(text(page)):
        for line in COMMAND_LINE.findall(body.replace("\\\n", "")):
            app.parse_args(shlex.split(line, comments=True), exit_on_error=False)


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        return target.exists() and (not anchor or anchor in anchors(target))

    def anchors(target):
        headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text(target)), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", BLOCK.sub("", text(page)))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_lists_every_page():
    pages = [str(page.relative_to(ROOT)) for page in ROOT.glob("docs/*.md")]
    assert [page for page in pages if f"({page})" not in text("README.md")] == []


def undocumented(names, page):
    return [name for name in names if not re.search(rf"`{re.escape(name)}[`( ]", text(page))]


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_option_is_documented(command, flowsieve):
    arguments = make_app()[command].assemble_argument_collection()
    options = [each.name for each in arguments if each.show and not each.is_positional_only()]
    assert options
    assert undocumented([command, *options], "docs/commands.md") == []
    assert f"Example: flowsieve {command}" in flowsieve(command, "--help").out


def test_every_public_name_is_documented():
    assert undocumented(fs.__all__, "docs/api.md") == []
    assert undocumented([*METHODS, *BASELINES], "docs/methods/README.md") == []
