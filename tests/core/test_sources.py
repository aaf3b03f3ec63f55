import pytest

from rlharness.core.sources import source_digests

CELL = """
import numpy, torch
SPEED = 2
SETTINGS = {"moves": [numpy.array([7, 8])]}
def limited(limit):
    return lambda x, *, low=-6: [max(low, limit, *it) for it in SETTINGS["moves"]]
clip = limited(9)
@torch.no_grad()
def helper(x):
    return clip(x) in {"a", "b", "c"}
class Base:
    size = 3
class Env(Base):
    @property
    def name(self):
        return "env"
    def step(self, gain=1):
        return helper(SPEED * gain)
unrelated = 1
"""


def digest(text):
    exec(text, namespace := {"__name__": "__main__"})
    return source_digests([namespace["Env"]])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 2", "= 5"),
        ("7, 8", "7, 1"),
        ("(9)", "(1)"),
        ("-6", "-1"),
        ('"c"', '"d"'),
        ("= 3", "= 4"),
        ('"env"', '"e"'),
        ("gain=1", "gain=0"),
        (" * ", " + "),
    ],
)
def test_a_scripts_class_changes_with_all_that_it_uses(old, new):
    assert digest(CELL.replace(old, new)) != digest(CELL)


def test_it_does_not_change_with_the_rest_of_the_script():
    assert digest("\n\n# moved\n" + CELL.replace("unrelated = 1", "unrelated = 4")) == digest(CELL)
    assert list(digest(CELL)) == ["__main__.Env"]
