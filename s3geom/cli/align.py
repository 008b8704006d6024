"""``s3geom align``: a corpus's forced alignment, written out for other tools."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from s3geom.cli.common import CacheFolder, Debug, Offline, Set, print_line, print_lines


def align(
    source: Annotated[str, Argument(metavar="RECIPE|DIR", help="A recipe, or a folder corpus.")],
    out: Annotated[Path, Option(help="A folder for TextGrids, or a .ctm or .ctm.gz file.")],
    lexicon: Annotated[Path | None, Option(help="Extra words: one `word PH1 PH2` a line.")] = None,
    cache: CacheFolder = None,
    overrides: Set = None,
    offline: Offline = False,
    debug: Debug = False,
) -> None:
    """Force-align a corpus, and export TextGrids or a CTM."""
    from s3geom.cli.label_files import refuse_existing, textgrid_path, write_ctm, write_textgrids
    from s3geom.contract.context import Context
    from s3geom.data.loading import read_annotations, read_corpus
    from s3geom.recipe.building import build_recipe
    from s3geom.recipe.document import read_document
    from s3geom.storage.cache import Cache
    from s3geom.storage.housekeeping import lease

    folder = {"corpus": {"use": "folder", "root": source}}
    document = read_document(folder if Path(source).is_dir() else source, overrides or ())
    recipe = build_recipe(document, measuring=False)
    written = [recipe.entry("labels", name) for name in recipe.labels]
    options = next((entry for entry in written if entry["use"] == "align"), {})
    words = lexicon.resolve() if lexicon else options.get("lexicon")
    aligner = {"use": "align", "lexicon": words}
    document.data["labels"] = {tier: {**aligner, "tier": tier} for tier in ("words", "phones")}
    recipe = build_recipe(document, measuring=False)
    is_ctm = out.name.lower().endswith((".ctm", ".ctm.gz"))
    context = Context(Cache(cache), offline)
    with lease(context.cache):
        selection = read_corpus(recipe.corpus, context)
        refuse_existing([out] if is_ctm else (textgrid_path(out, u) for u in selection.utterances))
        found = read_annotations(recipe.labels, selection, context)
    tiers: dict[str, Any] = {
        tier: {u.id: annotations[u.id] for u in selection.utterances}
        for tier, annotations in found.items()
    }
    if is_ctm:
        write_ctm(out, tiers["phones"])
    else:
        write_textgrids(out, selection.utterances, tiers)
    for note in context.notes:
        context.progress.say(note)
    print_lines(f"Left out {name}: {reason}" for name, reason in selection.left_out.items())
    print_line(f"Wrote {len(selection.utterances):,} alignments to {out}")
    raise typer.Exit(1 if selection.left_out else 0)
