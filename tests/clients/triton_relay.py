"""Makes one call of the real tritonclient for each line of input. It runs in an environment of its own."""

import json
import sys

import numpy as np
import tritonclient.http as triton
from tritonclient.utils import triton_to_np_dtype

client = triton.InferenceServerClient(sys.argv[1])
assert client.is_server_live()
assert client.is_server_ready()
assert "binary_tensor_data" in client.get_server_metadata()["extensions"]

for number, line in enumerate(sys.stdin):
    model, binary, given = json.loads(line)
    assert client.is_model_ready(model, "1")
    metadata, inputs = client.get_model_metadata(model), []
    for it in metadata["inputs"]:
        array = np.array(given[it["name"]], triton_to_np_dtype(it["datatype"]))
        inputs.append(triton.InferInput(it["name"], array.shape, it["datatype"]))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    names = [it["name"] for it in metadata["outputs"]]
    outputs = None if binary else [triton.InferRequestedOutput(name, binary_data=False) for name in names]
    try:
        result = client.infer(model, inputs, outputs=outputs, request_id=f"call {number}")
    except triton.InferenceServerException as error:
        print(json.dumps({"error": error.message(), "status": error.status()}), flush=True)
        continue
    assert result.get_response()["id"] == f"call {number}"
    assert all(("data" in it) != binary for it in result.get_response()["outputs"])
    print(json.dumps({name: result.as_numpy(name).tolist() for name in names}), flush=True)
