// Runs each ONNX file on the inputs of its reference file, with onnxruntime-web, and prints the outputs.
const fs = require("node:fs");
const ort = require("onnxruntime-web");

const arrays = { float32: Float32Array, int64: BigInt64Array, uint8: Uint8Array, bool: Uint8Array };

async function answers(file) {
  const session = await ort.InferenceSession.create(fs.readFileSync(file));
  const results = [];
  for (const { inputs } of JSON.parse(fs.readFileSync(`${file}.reference.json`)).cases) {
    const feeds = inputs.map(({ name, dtype, shape, data }) => {
      const values = arrays[dtype].from(data, dtype === "int64" ? BigInt : Number);
      return [name, new ort.Tensor(dtype, values, shape)];
    });
    const outputs = Object.entries(await session.run(Object.fromEntries(feeds)));
    results.push(Object.fromEntries(outputs.map(([name, { data }]) => [name, Array.from(data, Number)])));
  }
  return results;
}

(async () => {
  ort.env.wasm.numThreads = 1;
  for (const file of process.argv.slice(2)) console.log(JSON.stringify(await answers(file)));
})();
