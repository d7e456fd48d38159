import ast
import re
import subprocess
import sys

import click
import pytest

from gridcomm.cli import main
from gridcomm.common import shipped
from gridcomm.engine import configure, find_task
from gridcomm.teams import SCRIPTED
from tests.docs.pages import PAGES, blocks, commands

pytestmark = pytest.mark.slow


def run_page(page, folder):
    """Run a page's blocks as one script, whose line numbers are the page's."""
    script = ""
    for block in blocks(page, "python", "py"):
        ast.parse(block.code)
        if block.runs:
            script += "\n" * (block.line - 1 - script.count("\n")) + block.code
    (folder / "page.py").write_text(script, encoding="utf-8")
    return subprocess.run([sys.executable, "page.py"], cwd=folder, capture_output=True, text=True)


def parse(arguments):
    """Parse without running. Paths are not looked for: a reader makes them."""
    command = main
    while isinstance(command, click.Group) and not arguments[0].startswith("-"):
        _, command, arguments = command.resolve_command(click.Context(command), arguments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(click.Path, "convert", lambda self, value, param, context: value)
        try:
            return command.make_context(command.name, arguments).params
        except click.exceptions.Exit:  # --help or --version
            return {}


def check(arguments):
    given = parse(arguments)
    task, recipe = given.get("task"), given.get("recipe")
    named = given.get("team") or given.get("teams") or ()
    teams = [named] if isinstance(named, str) else named
    if recipe and re.fullmatch(r"[a-z][\w-]*", recipe):
        assert recipe in shipped.recipes()
    for team in filter(re.compile(r"[a-z][\w-]*").fullmatch, teams):
        assert team in [*SCRIPTED, *shipped.checkpoints()]
    if SCRIPTED.keys() & teams and ":" not in str(task):  # a reader's module is not here
        configure(find_task(task or "Forced-v0")).with_settings(given["settings"])


@pytest.mark.parametrize("name", [name for name in PAGES if blocks(PAGES[name], "python", "py")])
def test_python_blocks_run(name, tmp_path):
    result = run_page(PAGES[name], tmp_path)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", [name for name in PAGES if commands(PAGES[name])])
def test_commands_parse_and_name_things_that_exist(name):
    for arguments in commands(PAGES[name]):
        check(arguments)


def test_a_failing_block_is_reported_at_its_line_and_an_excused_one_is_not_run(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 0\n```\n"
        "<!-- not run: it exits -->\n```python\nraise SystemExit\n```\n"
        "- a list\n\n  ```python\n  1 / x\n  ```\n"
    )
    result = run_page(page, tmp_path)
    assert "line 11" in result.stderr
    assert "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("gridcomm wacth talker", "No such command"),
        ("$ gridcomm watch talker \\\n  --gif x.gif", "No such option"),
        ("pip install . && gridcomm bench run  # what?", "Missing"),
        (".venv/bin/gridcomm evaluate talker --set sise=3 > out.txt", "sise"),
        ("gridcomm evaluate talkr", "talkr"),
        ("gridcomm train quikstart --out x", "quikstart"),
    ],
)
def test_a_wrong_command_is_caught(line, fault, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\n{line}\n```\n")
    [arguments] = commands(page)
    with pytest.raises((click.UsageError, ValueError, AssertionError), match=fault):
        check(arguments)
