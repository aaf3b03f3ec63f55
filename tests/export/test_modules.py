from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from torch import nn

import rlharness
from rlharness import InputError
from rlharness.serving.files import read_card

VECTOR = {"x": ((None, 4), torch.float32)}


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.dropout = nn.Embedding(5, 3), nn.Dropout()

    def forward(self, tokens, weight, unused):
        each = self.dropout(self.words(tokens)) * weight[..., None]
        return {"each": each, "pooled": {"mean": each.mean(1), "best": each.sum(1).argmax(1)}}


def test_free_axes_named_inputs_and_nested_outputs_in_every_format():
    module = Reader()
    inputs = {
        "weight": ((None, None), "float32"),
        "unused": ((), np.bool_),
        "tokens": ([None, None], torch.int64),
    }
    files = rlharness.export_module(module, "out", inputs, formats=["onnx", "torchscript", "pt2"], opset=15)
    assert [it.name for it in files] == ["model.onnx", "model.pt", "model.pt2"]
    assert module.training
    for file in files:
        assert {port.name: port.form for port in read_card(file).outputs} == {
            "each": "float32 [batch, axis1, 3]",
            "pooled.mean": "float32 [batch, 3]",
            "pooled.best": "int64 [batch]",
        }
    given = {
        "tokens": np.arange(35).reshape(5, 7) % 5,
        "weight": np.ones((5, 7), "f"),
        "unused": np.array(True),
    }
    (mean,) = onnxruntime.InferenceSession(files[0]).run(["pooled.mean"], given)
    np.testing.assert_allclose(mean, module.words.weight.detach().numpy()[given["tokens"]].mean(1), atol=1e-6)


def test_an_image_of_any_size_and_a_batch_that_is_not_first():
    convolution = nn.Sequential(nn.Conv2d(3, 2, 5), nn.BatchNorm2d(2))
    (file,) = rlharness.export_module(
        convolution, "a.onnx", {"image": ((None, 3, None, None), torch.float32)}, ["map"]
    )
    assert read_card(file).outputs[0].form == "float32 [batch, 2, map_axis2, map_axis3]"
    (file,) = rlharness.export_module(nn.GRU(4, 6), "b.onnx", {"x": ((5, None, 4), torch.float32)})
    assert [port.form for port in read_card(file).outputs] == [
        "float32 [5, batch, 6]",
        "float32 [1, batch, 6]",
    ]


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function, self.layer = function, nn.Linear(4, 2)
        self.register_buffer("waves", torch.randn(4, 4, generator=torch.Generator().manual_seed(0)))

    def forward(self, x):
        self.last = self.function(self, x)
        return self.last


def test_a_module_that_keeps_its_last_result_or_has_weights_in_a_buffer():
    module = Calling(lambda self, x: self.layer((x @ self.waves).sin()))
    module(torch.ones(1, 4))
    assert len(rlharness.export_module(module, "out", VECTOR, "pose")) == 2


def test_a_stock_transformer_layer():
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    assert len(rlharness.export_module(layer, "out", {"x": ((None, 5, 8), torch.float32)})) == 2
    assert torch.backends.mha.get_fastpath_enabled()


def test_a_module_that_samples_is_refused():
    module = Calling(lambda self, x: torch.distributions.Categorical(logits=0.01 * self.layer(x)).sample())
    with pytest.raises(InputError, match="Does it sample"):
        rlharness.export_module(module, "out", VECTOR)


def test_two_free_axes_are_tried_at_different_sizes():
    image = {"x": ((None, None, None), torch.float32)}
    (file,) = rlharness.export_module(Calling(lambda self, x: -x), "a.onnx", image)
    assert read_card(file).outputs[0].shape == ("batch", "axis1", "axis2")
    with pytest.raises(rlharness.RunError):
        rlharness.export_module(
            Calling(lambda self, x: -x if x.shape[1] > x.shape[2] else x + 1), "b.onnx", image
        )


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        ({}, {}, "its inputs by name"),
        ({"x": (None, 4)}, {}, "input x must be a shape and a dtype"),
        ({"x": ((-1, 4), torch.float32)}, {}, "a size must be None"),
        ({"x": ((None, 4), torch.complex64)}, {}, "input x must be a shape and a dtype"),
        ({"x": ((None, 5), torch.float32)}, {}, r"Linear fails on usual values, with the shapes \[2, 5\]"),
        (VECTOR, {"outputs": ["a", "b"]}, "has 1 outputs"),
        (VECTOR, {"outputs": ["x"]}, "x names both"),
        (VECTOR, {"opset": 14}, "at least 15"),
        (VECTOR, {"opsett": 15}, "Did you mean export.opset"),
        (VECTOR, {"batch_size": 1}, "is for agents"),
        (VECTOR, {"formats": ["pt2"]}, "is one onnx file"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(inputs, options, words):
    with pytest.raises(InputError, match=words):
        rlharness.export_module(nn.Linear(4, 2), "model.onnx", inputs, **options)
    assert not list(Path().iterdir())
