import { join } from "node:path";
import { dump } from "js-yaml";
import { expect, test } from "vitest";
import { installManifests, readSidecars } from "../../src/index.ts";
import { folderWith } from "../fronts/cli/program.ts";

const mount = (name: string, mountPath: string) => ({ name, mountPath });
const sidecar = (name: string, more: object = {}) => ({
  ...{ name, image: "tools", command: ["/var/run/argocd/argocd-cmp-server"], securityContext: { runAsUser: 999 } },
  volumeMounts: [
    mount("var-files", "/var/run/argocd"),
    mount("plugins", "/home/argocd/cmp-server/plugins"),
    mount("token", "/token"),
  ],
  ...more,
});
const TOKEN = { name: "token", secret: { secretName: "vault" } };

async function install(...documents: object[]) {
  const text = documents.map((each) => dump(each)).join("---\n");
  const sidecars = await readSidecars([join(folderWith({ "s.yaml": text }), "s.yaml")]);
  return installManifests({ image: "x", namespaces: ["ops"], sidecars });
}

test.each(["controller", "server"])(
  "gives the %s a repo-server's sidecars, each with a folder for its socket",
  async (command) => {
    const spec = {
      containers: [{ name: "argocd-repo-server", image: "argocd" }, sidecar("a"), sidecar("b"), { name: "proxy" }],
      initContainers: [
        { name: "copyutil", image: "argocd", volumeMounts: [mount("var-files", "/var/run/argocd")] },
        { name: "login", image: "tools", volumeMounts: [mount("token", "/out")] },
        { name: "unrelated", image: "tools", volumeMounts: [mount("tmp", "/tmp")] },
      ],
      volumes: [TOKEN, { name: "tmp", emptyDir: {} }],
    };
    const saved = { kind: "ConfigMap", metadata: { name: "cmp", namespace: "argocd", uid: "1" }, data: { a: "b" } };
    const manifests = await install({ kind: "Deployment", spec: { template: { spec } } }, saved);
    const workload = manifests.findLast(({ metadata }) => metadata.name === `fairlead-${command}`);
    const { metadata, spec: pod } = (workload.spec as { template }).template;
    const [main, , a, b] = pod.containers;
    const namesOf = (all) => all.map(({ name }) => name);

    expect(namesOf(pod.containers)).toEqual([command, "render-server", "a", "b"]);
    expect(namesOf(pod.initContainers)).toEqual(["copyutil", "login"]);
    expect(pod.securityContext.runAsUser).toBe(999);
    expect(main.args).toContain("--plugin-sockets=/plugins");
    for (const { name, volumeMounts } of [a, b]) {
      const socket = volumeMounts.find(({ mountPath }) => mountPath === "/home/argocd/cmp-server/plugins");
      expect(main.volumeMounts).toContainEqual({ ...mount(socket.name, `/plugins/${name}`), readOnly: true });
    }
    const sharedWith = (other) => namesOf(a.volumeMounts).filter((name) => namesOf(other.volumeMounts).includes(name));
    expect([sharedWith(main), sharedWith(b)]).toEqual([["cmp-socket-1"], ["cmp-server", "plugin-token"]]);
    expect(pod.volumes).toContainEqual({ ...TOKEN, name: "plugin-token" });
    expect(metadata.annotations["eks.amazonaws.com/skip-containers"]).toBe("render-server,a,b,copyutil,login");
    expect(manifests).toContainEqual({ ...saved, apiVersion: "v1", metadata: { name: "cmp", namespace: "ops" } });
  },
);

test.each([
  [{ containers: [{ name: "a", image: "a" }] }, "No container runs argocd-cmp-server"],
  [{ containers: [sidecar("a")] }, "mounts the volume token, which is not declared"],
  [{ containers: [sidecar("a")], volumes: [TOKEN, { name: "token", emptyDir: {} }] }, "Two different volumes"],
  [{ containers: [sidecar("a", { securityContext: { runAsUser: 0 } })] }, "must run as user 999"],
  [{ containers: [sidecar("a", { image: "" })] }, "needs a name and an image"],
  [{ containers: [sidecar("controller")], volumes: [TOKEN] }, "containers is called controller"],
  [{ kind: "Secret", metadata: { name: "a" } }, "may hold only Deployments"],
])("refuses sidecars that cannot work: %#", async (document, message) => {
  await expect(install(document)).rejects.toThrow(message);
});
