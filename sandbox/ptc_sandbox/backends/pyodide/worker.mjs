// Runs in Node: makes a snapshot of Pyodide with the kernel loaded, or serves scripts from one.
import fs from "node:fs";
import { pathToFileURL } from "node:url";

const plan = JSON.parse(process.argv[2]);
const WASM_PAGE = 65536;

async function load(options) {
  const { loadPyodide } = await import(pathToFileURL(`${plan.pyodide}/pyodide.mjs`));
  const pyodide = await loadPyodide({
    indexURL: `${plan.pyodide}/`,
    packageCacheDir: plan.pyodide,
    // A fixed hash seed keeps the order of sets the same when a session is resumed.
    env: { PYTHONHASHSEED: "1", PYTHONDONTWRITEBYTECODE: "1" },
    jsglobals: Object.create(null),
    stdin: () => null,
    stdout: () => {},
    stderr: () => {},
    _sysExecutable: "python",
    ...options,
  });
  for (const [inside, root] of Object.entries(plan.mounts)) {
    pyodide.FS.mkdirTree(inside);
    pyodide.FS.mount(pyodide.FS.filesystems.NODEFS, { root }, inside);
  }
  return pyodide;
}

async function saveSnapshot() {
  const pyodide = await load({ _makeSnapshot: true });
  // Emscripten calls the time zone "UTC-0000".
  const { HEAPU8, HEAPU32, _tzname } = pyodide._module;
  for (const name of HEAPU32.subarray(_tzname / 4, _tzname / 4 + 2)) HEAPU8[name + "UTC".length] = 0;
  pyodide.runPython(fs.readFileSync(plan.boot, "utf8"));
  fs.writeFileSync(plan.save, pyodide.makeMemorySnapshot());
}

// Growth past the limit fails in WASM's own way, which Python reports as a MemoryError.
function limitMemory(bytes) {
  const grow = WebAssembly.Memory.prototype.grow;
  WebAssembly.Memory.prototype.grow = function (pages) {
    if (this.buffer.byteLength + pages * WASM_PAGE > bytes) throw new RangeError("over the memory limit");
    return grow.call(this, pages);
  };
}

async function serve() {
  const pyodide = await load({ _loadSnapshot: fs.readFileSync(plan.snapshot) });
  const module = pyodide._module;

  function transfer(sendAt, sendSize, receiveAt, receiveSize) {
    const heap = module.HEAPU8;
    for (let sent = 0; sent < sendSize; ) {
      sent += fs.writeSync(plan.host, heap.subarray(sendAt + sent, sendAt + sendSize));
    }
    if (!receiveSize) return 0;
    return fs.readSync(plan.host, heap.subarray(receiveAt, receiveAt + receiveSize)) || process.exit(0);
  }

  const runScript = pyodide.globals.get("resume")(transfer, plan.packages);
  // The parent is told of each pause, and answers with the memory limit in megabytes.
  const order = Buffer.alloc(4);
  const pause = () => fs.writeSync(plan.parent, ".") && fs.readSync(plan.parent, order);
  if (!pause()) return;
  limitMemory(module.HEAPU8.length + order.readUInt32LE() * 2 ** 20);
  do runScript();
  while (pause());
}

try {
  await (plan.save ? saveSnapshot() : serve());
} catch (error) {
  fs.writeSync(2, `${error.message ?? error}\n`);
  process.exit(1);
}
