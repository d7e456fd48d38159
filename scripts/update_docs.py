"""Fill the generated blocks of the README and the docs from the code and the result files.

A page marks a block with `<!-- generated: NAME -->` and `<!-- /generated -->`. Each file in
scripts/tables/ has TABLES, which maps such names to functions that return Markdown.
"""

import importlib
import re
import sys
from pathlib import Path

import click

ROOT = Path(__file__).resolve().parents[1]
OPENING = re.compile(r"^<!-- generated: (\S+) -->$", re.MULTILINE)
BLOCK = re.compile(
    OPENING.pattern + r"(?:(?!<!-- generated:).)*?^<!-- /generated -->$", re.MULTILINE | re.DOTALL
)


def all_pages():
    folders = [ROOT / name for name in ("docs", "baselines", "examples")]
    return sorted([*ROOT.glob("*.md"), *(page for f in folders for page in f.rglob("*.md"))])


def all_tables():
    tables = {}
    for path in sorted((ROOT / "scripts" / "tables").glob("[!_]*.py")):
        found = getattr(importlib.import_module(f"scripts.tables.{path.stem}"), "TABLES", {})
        if twice := sorted(tables.keys() & found.keys()):
            raise click.ClickException(f"{path.name} defines {twice[0]!r}, as another file does")
        tables |= found
    return tables


def filled(text, tables, page):
    def block(match):
        name = match[1]
        if name not in tables:
            raise click.ClickException(f"{page}: nothing in scripts/tables/ makes {name!r}")
        return f"<!-- generated: {name} -->\n\n{tables[name]().strip()}\n\n<!-- /generated -->"

    if len(OPENING.findall(text)) != len(BLOCK.findall(text)):
        raise click.ClickException(f"{page}: a generated block lacks its <!-- /generated --> line")
    return BLOCK.sub(block, text)


@click.command(help=__doc__)
@click.argument("pages", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", is_flag=True, help="Change nothing, and fail if a page is out of date.")
def main(pages, check):
    tables = all_tables()
    stale = []
    for page in pages or all_pages():
        old = page.read_text(encoding="utf-8")
        new = filled(old, tables, page)
        if new == old:
            continue
        stale.append(str(page))
        if not check:
            page.write_text(new, encoding="utf-8")
            click.echo(f"updated {page}")
    if check and stale:
        raise click.ClickException(f"run scripts/update_docs.py: out of date: {', '.join(stale)}")


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    main()
