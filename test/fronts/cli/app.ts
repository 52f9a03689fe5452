import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { expect, inject } from "vitest";
import { fairlead, folderWith, start } from "./program.ts";

export const SECRET = { apiVersion: "v1", kind: "Secret", metadata: { name: "db" }, stringData: { key: "hunter2" } };

export function inWave(wave: number) {
  return { annotations: { "argocd.argoproj.io/sync-wave": String(wave) } };
}

export function configMap(name: string, wave = 0) {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name, ...inWave(wave) } };
}

/** Its readiness probe spares the test the time to settle. */
export function deployment(container: object = {}, spec: object = {}) {
  const labels = { app: "web" };
  const main = { name: "main", image: "sandbox.invalid/web:v1", readinessProbe: { tcpSocket: { port: 80 } } };
  const template = { metadata: { labels }, spec: { containers: [{ ...main, ...container }] } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web" },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

/** It stalls until `SECRET` exists, so a test decides when a sync may end. */
export const NEEDS_SECRET = deployment({ envFrom: [{ secretRef: { name: "db" } }] });

export function yamlOf(...objects: readonly object[]): string {
  return objects.map((object) => `---\n${JSON.stringify(object)}\n`).join("");
}

/** A file that gives the app the name `shop`. */
export function shopOf(...objects: readonly object[]): string {
  return join(folderWith({ "shop.yaml": yamlOf(...objects) }), "shop.yaml");
}

/** A namespace of the shared cluster that only one test uses. It does not exist yet. */
export function newTarget() {
  const namespace = `cli-${randomUUID().slice(0, 8)}`;
  const flags = ["--kubeconfig", inject("kubeconfig"), "-n", namespace];
  return {
    namespace,
    flags,
    syncArgs: (...args: string[]) => [...flags, "sync", "--create-namespace", ...args],
    run: (...args: string[]) => fairlead([...args, ...flags]),
    async create(object: object) {
      const kubectl = join(inject("binaries"), "kubectl");
      const { ended } = start(kubectl, [...flags, "create", "-f", "-"], { input: JSON.stringify(object) });
      expect(await ended).toMatchObject({ code: 0 });
    },
  };
}
