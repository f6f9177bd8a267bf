// Compiles WGSL with Tint, the compiler of Chrome's WebGPU, on Dawn's null back end.
//
// usage: node tint.mjs PACKAGE < lines of "ENTRY FILE"
// It prints "PASS FILE" or "FAIL FILE" for each, and after a failure the compiler's message.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { create } = await import(pathToFileURL(`${process.argv[2]}/index.js`));
const gpu = create(["backend=null", "enable-dawn-features=allow_unsafe_apis"]);
const adapter = await gpu.requestAdapter();
const device = await adapter.requestDevice();

for (const line of readFileSync(0, "utf8").split("\n").filter(Boolean)) {
  const [, entryPoint, file] = line.match(/^(\S+) (.*)$/);
  // Dawn has room for fewer push constants than we use. A uniform buffer follows the same rules.
  const code = readFileSync(file, "utf8").replace("var<immediate>", "@group(1) @binding(0) var<uniform>");
  device.pushErrorScope("validation");
  device.createComputePipeline({ layout: "auto", compute: { module: device.createShaderModule({ code }), entryPoint } });
  const error = await device.popErrorScope();
  console.log(error ? `FAIL ${file}\n${error.message}` : `PASS ${file}`);
}
device.destroy();
process.exit();
