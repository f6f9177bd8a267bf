// Runs Khronos's validator on glTF files. It fails if any of them has an error or a warning.
//
// usage: node validate_gltf.cjs VALIDATOR_FOLDER FILE...

const { readFileSync } = require("node:fs");

const [folder, ...files] = process.argv.slice(2);
const { validateBytes } = require(folder);
const WARNING = 1;

async function main() {
  let valid = 0;
  for (const file of files) {
    const report = await validateBytes(new Uint8Array(readFileSync(file)));
    const problems = report.issues.messages.filter((issue) => issue.severity <= WARNING);
    for (const { code, pointer, message } of problems.slice(0, 3)) {
      console.log(`${file}: ${code} at ${pointer}: ${message}`);
    }
    valid += problems.length === 0;
  }
  console.log(`${valid} of ${files.length} files pass Khronos's validator`);
  process.exitCode = files.length > 0 && valid === files.length ? 0 : 1;
}

main();
