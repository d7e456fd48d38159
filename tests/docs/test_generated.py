import subprocess
import sys

import click
import pytest

from scripts.update_docs import ROOT, filled

pytestmark = pytest.mark.slow


def update_docs(*arguments):
    """In a fresh process, where no other test has registered a task."""
    command = [sys.executable, ROOT / "scripts" / "update_docs.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_generated_block_is_current():
    result = update_docs("--check")
    assert result.returncode == 0, result.stderr


def test_check_fails_on_a_stale_page_and_leaves_it_alone(tmp_path):
    page, stale = tmp_path / "page.md", "<!-- generated: forced-presets -->\n<!-- /generated -->\n"
    page.write_text(stale)
    result = update_docs("--check", page)
    assert result.returncode == 1
    assert "page.md" in result.stderr
    assert page.read_text() == stale


def test_only_the_inside_of_each_block_changes():
    block = "<!-- generated: {} -->\n{}<!-- /generated -->\n"
    old = "one\n" + block.format("a", "old\n") + "two\n" + block.format("b", "")
    new = "one\n" + block.format("a", "\n\\1\n\n") + "two\n" + block.format("b", "\nB\n\n")
    tables = {"a": lambda: "\\1", "b": lambda: "B\n"}
    assert filled(old, tables, "page") == filled(new, tables, "page") == new


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("<!-- generated: b -->\n<!-- /generated -->\n", "makes 'b'"),
        ("<!-- generated: a -->\nprose\n<!-- generated: a -->\n<!-- /generated -->\n", "lacks"),
    ],
)
def test_a_bad_block_is_refused(text, fault):
    with pytest.raises(click.ClickException, match=fault):
        filled(text, {"a": lambda: "A"}, "page")
