"""The usual way to serve an ONNX file: `python -m benchmarks.fastapi_server FILE PORT`, among the peers."""

import os
import sys

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Tensor(BaseModel):
    name: str
    shape: list[int]
    datatype: str
    data: list[float]


class Request(BaseModel):
    inputs: list[Tensor]


class Response(BaseModel):
    model_name: str
    outputs: list[Tensor]


options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(sys.argv[1], options)
kinds = {it.name: "INT64" if "int" in it.type else "FP32" for it in session.get_outputs()}
app = FastAPI()


@app.get("/v2/health/ready")
async def ready() -> dict[str, bool]:
    return {"ready": True}


# Without async, each request would go through a thread, which is slower.
@app.post("/v2/models/{name}/infer")
async def infer(name: str, request: Request) -> Response:
    arrays = session.run(None, {it.name: np.array(it.data, "f").reshape(it.shape) for it in request.inputs})
    outputs = [
        Tensor(name=key, shape=array.shape, datatype=kinds[key], data=array.ravel().tolist())
        for key, array in zip(kinds, arrays, strict=True)
    ]
    return Response(model_name=name, outputs=outputs)


uvicorn.run(app, port=int(sys.argv[2]), log_level="error", access_log=False)
