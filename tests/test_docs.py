"""The manual and the notebooks link only to files that exist."""

import re
from pathlib import Path

import nbformat

ROOT = Path(__file__).parent.parent


def pages():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        yield path, path.read_text(encoding="utf-8")
    for path in ROOT.glob("nbs/**/*.ipynb"):
        if ".ipynb_checkpoints" not in path.parts:
            yield path, "\n".join(cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "markdown")


def test_links():
    links = [
        (path, link) for path, text in pages() for link in re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|png))[#)]", text)
    ]
    assert len(links) > 50
    assert [(path.name, link) for path, link in links if not (path.parent / link).exists()] == []
