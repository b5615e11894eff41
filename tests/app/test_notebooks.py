import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from tests.app.browser import free_port, listening

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))


@pytest.fixture(scope="module")
def address():
    """JupyterLab is the only server here."""


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_clean_and_runs(path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not any("Traceback" in output.get("text", "") for output in outputs)
    assert not any(output.output_type == "error" for output in outputs)
    assert any("ReactiveESM" in output.get("data", {}).get("text/html", "") for output in outputs)


def test_in_jupyterlab_a_slider_and_the_model_move_each_other(visit, tmp_path):
    cells = [
        "import evoloom\nfrom evoloom_app import explore\nmodel = evoloom.catalog['ks-mixture']()",
        "explore(model)",
        "print('read', model.wgd_ks); model.pairs = 3210; model.run()",
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(
        cells=[*map(nbformat.v4.new_code_cell, cells)], metadata=kernel
    )
    nbformat.write(notebook, tmp_path / "try.ipynb")
    port = free_port()
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
    command += [f"--port={port}", f"--notebook-dir={tmp_path}", "--IdentityProvider.token=test"]
    command += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    folders = {
        f"JUPYTER{kind}_DIR": str(tmp_path / kind)
        for kind in ("_CONFIG", "_RUNTIME", "LAB_WORKSPACES")
    }
    with listening(command, port, folders):
        visitor = visit("", height=1700)
        page = visitor.page
        page.goto(f"http://127.0.0.1:{port}/lab/tree/try.ipynb?token=test")
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").first.click()
        page.keyboard.press("Shift+Enter")
        page.keyboard.press("Shift+Enter")
        before = visitor.settle().chart_data()
        visitor.control("wgd_ks").locator("input[type=range]").press("End")
        assert visitor.settle().chart_data() != before and visitor.number("wgd_count")
        value = visitor.control("wgd_ks").locator(".typed").input_value()
        page.locator(".jp-Cell .cm-content").nth(2).click()
        page.keyboard.press("Shift+Enter")
        page.get_by_text(f"read {value}").wait_for()
        page.locator(".number", has_text="3,210").wait_for()
        page.locator(".jp-Cell").nth(2).locator(".bk-Plot").wait_for()
        visitor.context.close()
