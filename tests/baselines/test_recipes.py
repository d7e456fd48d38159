import pytest

from gridcomm import Channel
from gridcomm.baselines import load_recipe
from gridcomm.common import shipped

OWN = """\
base = "quickstart"
steps = 5e3

[options]
size = 4
channel = { noise = 0.1 }

[agent]
hidden = 16
"""


@pytest.mark.parametrize("name", shipped.recipes())
def test_a_shipped_recipe_loads_and_says_what_it_is(name):
    assert load_recipe(name).about


def test_a_users_file_changes_its_base_key_by_key(tmp_path):
    (tmp_path / "own.toml").write_text(OWN)
    recipe = load_recipe(tmp_path / "own.toml", {"channel.drop": 0.2, "gamma": 0.5})
    assert recipe.config().channel == Channel(length=8, vocab=8, noise=0.1, drop=0.2)
    assert (recipe.config().max_steps, recipe.steps) == (8, 5000)
    assert (recipe.agent.hidden, recipe.agent.kind, recipe.training.gamma) == (16, "ldc", 0.5)


def test_crlf_a_byte_order_mark_and_blank_lines_read_the_same(tmp_path):
    (tmp_path / "clean.toml").write_text(OWN)
    (tmp_path / "saved.toml").write_bytes(("\ufeff" + OWN.replace("\n", "\r\n\r\n")).encode())
    assert load_recipe(tmp_path / "saved.toml") == load_recipe(tmp_path / "clean.toml")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "needs the key 'algorithm'"),
        (b"steps = ", "not valid TOML"),
        (b'base = "own.toml"', "circle"),
        (b'base = "quickstart"\n[agnet]\nhidden = 3', "did you mean 'agent'"),
        (b'base = "quickstart"\nagent = 3', "agent"),
        (b'base = "quickstart"\nalgorithm = "os:system"', "unknown algorithm"),
        (b'base = "quickstart"\n[options]\nvison_range = 3', "unknown Forced-6x6-v0 option"),
        (OWN.encode("utf-16"), "UTF-8"),
        (b"#" * 2**21, "larger than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, cause):
    (tmp_path / "own.toml").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        load_recipe(tmp_path / "own.toml")


def test_a_silent_agent_trains_without_the_channel_or_its_aids():
    recipe = load_recipe("quickstart", {"kind": "silent"})
    assert recipe.config().channel is None
    assert recipe.aids_used() == ["shaping"]
