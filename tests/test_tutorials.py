"""The code in the plugin pages is the examples' own, or is run here, and so are the commands."""

import re
import shlex
import textwrap
import tomllib
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import s3geom
from s3geom.cli import app
from s3geom.recipe.registry import Registry

ROOT = Path(__file__).parents[1]
EXAMPLES = {"tutorial-upstream": "codebooks", "tutorial-metric": "variance-share"}
FEW_SPEAKERS = "corpus.include.speaker=[flite-slt, flite-rms]"


def blocks(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M)


def install(folder, site, monkeypatch):
    """Make a package's entry points visible to this test alone."""
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    ((name, module),) = project["entry-points"]["s3geom"].items()
    record = site / f"{module}-{project['version']}.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {project['name']}\n")
    (record / "entry_points.txt").write_text(f"[s3geom]\n{name} = {module}\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.syspath_prepend(site)
    return import_module(module)


@pytest.mark.parametrize("page", EXAMPLES)
def test_excerpts_are_the_examples_own_source(page):
    folder = ROOT / "plugins" / "examples" / EXAMPLES[page]
    files = [folder / "pyproject.toml", *folder.glob("*.py"), *folder.glob("tests/*.py")]
    source = "\n".join(file.read_text() for file in files)
    excerpts = [b for b in blocks(page, "(?:python|toml)") if not b.startswith("import s3geom")]
    assert len(excerpts) > 5
    for block in excerpts:
        assert any(textwrap.indent(block, " " * n) in source for n in (0, 4, 8)), block


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_commands_work(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(command)
        if program == "pip":
            module = install(ROOT / arguments[-1], tmp_path / "site", monkeypatch)
            if page == "tutorial-upstream":
                try:
                    module.Codebooks().fetch(s3geom.Context())
                except s3geom.UnavailableError as error:
                    pytest.skip(str(error))
            continue
        smaller = ["--set", FEW_SPEAKERS] if arguments[0] == "run" else []
        done = CliRunner().invoke(app, arguments + smaller)
        assert done.exit_code == 0, f"{command}\n{done.output}"
    (file,) = tmp_path.glob("results/*/results.csv")
    table = pd.read_csv(file)
    if page == "tutorial-upstream":
        assert table.query("upstream == 'codebooks' and metric == 'ph_spk'").value.count() == 4
    else:
        (share,) = table.query("metric == 'share'").itertuples()
        assert share.chance < share.value < 1


def test_the_notebook_metric_runs(monkeypatch):
    def run_on_fewer(recipe, set, **options):
        return run(
            recipe, set=set | {"corpus.include.speaker": ["flite-slt", "flite-rms"]}, **options
        )

    run, names = s3geom.run, {"__name__": "notebook"}
    monkeypatch.setattr(s3geom, "run", run_on_fewer)
    exec(blocks("tutorial-metric", "python")[0], names)
    assert names["results"].table.query("metric == 'spread'").value.item() > 0


def test_the_reference_plugin_loads_as_a_file_and_conforms(tmp_path):
    code = blocks("plugins", "python")
    (tmp_path / "variance.py").write_text(code[0])
    (tmp_path / "hooked.py").write_text("\n".join(code))
    registry = Registry.discover([tmp_path / "variance.py", tmp_path / "hooked.py"])
    assert registry.find("metric", "variance").__name__ == "Variance"
    assert registry.find("metric", "total_variance").__name__ == "Variance"
