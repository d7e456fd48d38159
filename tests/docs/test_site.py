import subprocess
import sys
import tomllib

import pytest
import yaml

import gridcomm
from scripts.update_docs import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return folder


def test_the_reference_has_every_top_level_name(site):
    reference = (site / "reference" / "api.html").read_text(encoding="utf-8")
    for name in [*gridcomm.__all__, *gridcomm._LAZY]:
        assert f'id="gridcomm.{name}"' in reference


def test_a_reader_gets_from_the_start_to_a_task_without_a_network(site, page):
    page.goto((site / "index.html").as_uri())
    page.locator("article").get_by_role("link", name="Forced", exact=True).click()
    page.wait_for_url("**/tasks/forced.html")
    assert page.locator("article img").evaluate("image => image.naturalWidth") == 768
    assert page.get_by_text("teammate_goal", exact=True).is_visible()


def test_the_citation_and_the_changelog_are_of_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text())["version"] == version
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
