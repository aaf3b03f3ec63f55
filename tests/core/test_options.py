from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlharness import InputError, option
from rlharness.core.options import parse, to_plain


@dataclass(frozen=True)
class Sample:
    count: int = option(1, at_least=0, help="")
    rate: float | None = option(0.5, above=0, at_most=1, help="")
    sizes: tuple[int, ...] = option((2,), at_least=1, help="")
    mode: bool | Literal["auto"] = option("auto", help="")
    label: str = option("", help="")


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("count", "1e5", 100_000),
        ("count", 1e5, 100_000),
        ("count", "100_000", 100_000),
        ("count", "9007199254740993", 2**53 + 1),
        ("rate", "3e-4", 0.0003),
        ("rate", "None", None),
        ("sizes", "64, 32", (64, 32)),
        ("sizes", 64, (64,)),
        ("sizes", [], ()),
        ("mode", "False", False),
        ("mode", "AUTO", "auto"),
    ],
)
def test_spellings_that_people_use(name, typed, value):
    parsed = getattr(parse(Sample, {name: typed}), name)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("count", 1.5),
        ("count", -1),
        ("count", True),
        ("count", "1e999999"),
        ("rate", "nan"),
        ("rate", 0),
        ("sizes", [4, 0]),
    ],
)
def test_bad_values_name_the_key(name, typed):
    with pytest.raises(InputError, match=f"^demo.{name} must be"):
        parse(Sample, {name: typed}, "demo")


scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()


@given(st.sampled_from(["count", "rate", "sizes", "mode", "label"]), scalars | st.lists(scalars))
def test_any_value_is_refused_or_survives_its_plain_form(name, value):
    config = Sample()
    with suppress(InputError):
        config = parse(Sample, {name: value})
    assert parse(Sample, to_plain(config)) == config
