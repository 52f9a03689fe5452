import { setMaxListeners } from "node:events";
import { SECOND } from "../../core/units.ts";
import { servePlugin } from "./plugin/serve.ts";
import { createHandlers } from "./provider.ts";

/** The time that an interrupted sync gets to write its record and release its lock. */
const SHUTDOWN_GRACE = 3 * SECOND;

const clientCertificate = process.env.PLUGIN_CLIENT_CERT;
if (!clientCertificate) {
  process.stderr.write("This is Fairlead's provider, which Terraform and OpenTofu start by themselves.\n");
  process.exit(1);
}

const stopping = new AbortController();
setMaxListeners(0, stopping.signal);

// Ctrl-C reaches the whole process group. Terraform then asks for a stop, and needs the answers for its state.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {});

// Nothing else would end a provider whose Terraform was killed, and it would go on writing.
const parent = process.ppid;
setInterval(() => {
  if (process.ppid === parent) return;
  stopping.abort();
  setTimeout(() => process.exit(1), SHUTDOWN_GRACE);
}, SECOND / 2);

const handshake = await servePlugin(createHandlers(stopping), clientCertificate, () => process.exit(0));
process.stdout.write(`${handshake}\n`);
