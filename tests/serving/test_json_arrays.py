import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from rlharness.core.card import Port
from rlharness.core.errors import InputError
from rlharness.serving import json_arrays


def read(text, dtype):
    array = json_arrays.JsonArray("x", msgspec.Raw(text))
    return array.read(Port("x", dtype, ())).reshape(array.shape)


@given(
    st.sampled_from(["float16", "float32", "float64", "int64", "uint8", "bool"]).flatmap(
        lambda dtype: arrays.arrays(dtype, arrays.array_shapes(min_dims=0, max_dims=4, max_side=4))
    ),
    st.sampled_from([None, 1]),
    st.integers(1, 40),
)
def test_an_array_survives_in_pieces_of_any_size(array, indent, piece):
    array = np.asarray(np.nan_to_num(array))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_arrays, "PIECE", piece)
        written = json.loads(msgspec.json.encode(json_arrays.encodable(array)))
        assert written == array.tolist()
        np.testing.assert_array_equal(
            read(json.dumps(written, indent=indent), array.dtype.name), array, strict=True
        )


@settings(max_examples=400)
@given(
    st.recursive(
        st.sampled_from([1, 2.5, 3, None, "1", "],[", {}]), lambda inner: st.lists(inner, max_size=3)
    )
)
def test_it_accepts_just_what_numpy_reads_as_a_full_array_of_numbers(value):
    try:
        wanted = np.array(value)
    except ValueError:
        wanted = np.array([])
    if wanted.size and wanted.dtype.kind in "if":
        np.testing.assert_array_equal(read(json.dumps(value), "float64"), wanted.astype(float), strict=True)
    else:
        with pytest.raises(InputError, match=r"^x "):
            read(json.dumps(value), "float64")
