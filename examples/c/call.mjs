// Writes a file and reads it back, from Node. Needs `npm install koffi`.
// node call.mjs dist/libdeskhand.so WORKSPACE
import koffi from "koffi";

const [path, workspace] = process.argv.slice(2);
const library = koffi.load(path);
koffi.disposable("Envelope", "str", library.func("void deskhand_free(void *)"));
const open = library.func("void *deskhand_open(const char *)");
const invoke = library.func("Envelope deskhand_invoke(void *, const char *, const char *)");
const close = library.func("void deskhand_close(void *)");

const handle = open(JSON.stringify({ workspace }));
if (!handle) throw new Error(invoke(null, null, null));

function call(tool, args) {
  const envelope = JSON.parse(invoke(handle, tool, JSON.stringify(args)));
  if (!envelope.ok) throw new Error(`${envelope.error.code}: ${envelope.error.message}`);
  return envelope.data;
}

try {
  call("write_file", { path: "greeting.txt", content: "Grüße, 世界" });
  console.log(call("read_file", { path: "greeting.txt" }).text);
} finally {
  close(handle);
}
