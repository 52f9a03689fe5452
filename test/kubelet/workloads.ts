import { randomUUID } from "node:crypto";
import { inject } from "vitest";
import { parseImage, SANDBOX_REGISTRY } from "../../src/sandbox/node/image.ts";
import { buildCommand, PORT } from "./cluster/scripts.ts";

/* Containers that behave alike on the simulated node, on the tests' kubelet and on any other cluster. */

const BUSYBOX = inject("busybox");

/** Whether the tags that make the registry misbehave for a time, or refuse access, have their effect. */
export const HAS_TEST_REGISTRY = BUSYBOX === undefined;

export const PROBE = { httpGet: { path: "/ready", port: PORT }, periodSeconds: 1, timeoutSeconds: 5 };

/** A container that behaves as the sandbox's image does, such as `web:crash`. Each call has an image of its own. */
export function container(name: string, behaviour: string, fields: object = {}): object {
  const reference = `${SANDBOX_REGISTRY}/${randomUUID().slice(0, 8)}/${behaviour}`;
  const image = parseImage(reference);
  if (BUSYBOX === undefined || typeof image === "string") return { name, image: reference, ...fields };
  if (image.fault === "missing") return { name, image: BUSYBOX.replace(/(:[^:/]+)?$/, ":missing"), ...fields };
  return { name, image: BUSYBOX, command: buildCommand(image), ...fields };
}

/** A container with a readiness probe, so that it is never ready for the moment before a crash. */
export function server(tag: string, fields: object = {}): object {
  return container("main", `web:${tag}`, { readinessProbe: PROBE, ...fields });
}

export function sidecar(tag: string, fields: object = {}): object {
  const env = [{ name: "PORT", value: String(PORT + 1) }];
  return container("proxy", `proxy:${tag}`, { restartPolicy: "Always", env, ...fields });
}

/** A container that runs this shell script. Only a real node does. */
export function script(text: string, fields: object = {}): object {
  return container("main", "task:v1", { command: ["sh", "-c", text], ...fields });
}

export function fromSecret(variable: string, name: string, key: string): object {
  return { name: variable, valueFrom: { secretKeyRef: { name, key } } };
}
