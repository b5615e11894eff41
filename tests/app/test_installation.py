"""Install as users do, away from the checkout. EVOLOOM_TEST_PYTHON picks another interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.browser import free_port, listening

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def address():
    """The installed copy is the server here."""


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_serves_and_runs_a_notebook_without_writing_to_itself(
    source, visit, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    python, base = tmp_path / "env/bin/python", os.environ.get("EVOLOOM_TEST_PYTHON")
    subprocess.check_call([base or sys.executable, "-m", "venv", "env"])
    pip, url = [python, "-m", "pip", "-q"], f"git+file://localhost{ROOT}"  # old pips want a host
    if source == "wheel":
        subprocess.check_call([*pip, "wheel", "--no-deps", ROOT])
        url = next(tmp_path.glob("*.whl")).as_uri()
    subprocess.check_call([*pip, "install", "--no-compile", f"evoloom[notebooks] @ {url}"])

    # Permissions do not stop root, but a file in the place of each cache folder stops anyone.
    packages = list(tmp_path.glob("env/lib/*/site-packages/evoloom*"))
    for module in [path for package in packages for path in package.rglob("__init__.py")]:
        module.with_name("__pycache__").touch()
    before = [sorted(package.rglob("*")) for package in packages]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", f"{python.parent}{os.pathsep}{os.environ['PATH']}")

    port = free_port()
    with listening(["evoloom", "serve", "--no-browser", "--port", str(port)], port):
        visitor = visit("?page=distance-tree", at=f"http://127.0.0.1:{port}/")
        assert visitor.type("sites", 1234).number("sites") == "1,234"
        visitor.context.close()
    subprocess.check_call(["jupyter", "execute", ROOT / "notebooks/11-a-new-model.ipynb"])
    assert list(tmp_path.glob("cache/**/*.nbi"))
    assert [sorted(package.rglob("*")) for package in packages] == before
