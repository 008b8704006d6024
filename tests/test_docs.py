"""The manual's links lead somewhere, its recipes are valid and its Python runs."""

import re
from pathlib import Path

import pytest
import yaml

import s3geom
from s3geom.recipe.building import load_recipe

ROOT = Path(__file__).parents[1]
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", *MANUAL, *sorted(ROOT.glob("docs/guide/*.md"))]
REFERENCE = [page for page in MANUAL if not page.name.startswith("tutorial")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def anchors(page):
    """The page's headings, as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    broken = []
    for target in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text("utf-8")):
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        if not file.exists() or (anchor and anchor not in anchors(file)):
            broken.append(target)
    assert broken == []


def test_the_architecture_page_names_every_package_and_only_files_that_exist():
    named = set(
        re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    )
    homes = [ROOT, ROOT / "s3geom", ROOT / "s3geom/numerics"]
    assert [name for name in named if not any((home / name).exists() for home in homes)] == []
    assert {f"{file.parent.name}/" for file in ROOT.glob("s3geom/*/__init__.py")} <= named


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [path for path in paths if path not in readme] == []


@pytest.mark.parametrize("text", [text for page in REFERENCE for text in blocks(page, "yaml")])
def test_recipes(text):
    changes = {}
    for key, value in yaml.safe_load(text).items():
        is_named = key in ("labels", "upstreams", "metrics")
        changes |= {f"{key}.{name}": value[name] for name in value} if is_named else {key: value}
    try:
        assert load_recipe("demo", changes).selected
    except s3geom.InputError as error:  # files are looked for last
        assert re.search("does not exist|no file matches", str(error))


def test_python(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = ROOT / "docs/recipes.md"  # it writes the folder that results.md opens
    for page in sorted(REFERENCE, key=lambda page: page != first):
        names = {"__name__": "__main__"}
        for code in blocks(page, "python"):
            exec(code, names)
    assert s3geom.Results.load("copy").complete
