"""The wheel, installed outside the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import flowsieve as fs

ROOT = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def site(wheel, tmp_path_factory):
    """A wheel of pure Python is installed by unpacking it."""
    folder = tmp_path_factory.mktemp("site")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def test_the_wheel_holds_types_and_templates_and_no_data(site):
    package = site / "flowsieve"
    source = ROOT / "src/flowsieve"
    pages = [*source.glob("views/templates/**/*.*"), *source.glob("views/web/static/*.*")]
    others = {
        str(file.relative_to(package))
        for file in package.rglob("*")
        if file.is_file() and file.suffix != ".py" and file.parent.name != "__pycache__"
    }
    assert others == {
        "py.typed",
        "__init__.pyi",
        *(str(page.relative_to(source)) for page in pages),
    }
    assert {each.name for each in site.iterdir()} == {
        "flowsieve",
        f"flowsieve-{fs.__version__}.dist-info",
    }


def test_the_demo_runs_from_the_wheel(site, tmp_path):
    script = (
        "from importlib.metadata import entry_points; import flowsieve; print(flowsieve.__file__);"
        "entry_points(group='console_scripts')['flowsieve'].load()()"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = run(sys.executable, "-c", script, "demo", cwd=tmp_path, env=environment)
    assert printed.startswith(str(site))
    assert "<svg" in (tmp_path / "flowsieve-demo/report.html").read_text()


def test_every_name_in_the_stub_loads():
    assert {"read", "train", "HybridSVC"} <= set(fs.__all__)
    assert [getattr(fs, name).__name__ for name in fs.__all__] == fs.__all__
