"""Every notebook runs from top to bottom in a real kernel, with no key and no real data."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NBS = Path(__file__).parent.parent / "nbs"
NOTEBOOKS = sorted(path for path in NBS.rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.relative_to(NBS).with_suffix("").as_posix())
def test_notebook(path, tmp_path, monkeypatch):
    monkeypatch.setenv("HOLMES_EVAL_SIZE", "tiny")
    monkeypatch.delenv("HOLMES_EVAL_DATA", raising=False)
    notebook = nbformat.read(path, as_version=4)
    assert len(notebook.cells[0].source.splitlines()) == 3, "the site drops all but the title and summary of this cell"
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": str(tmp_path)}}).execute()
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
