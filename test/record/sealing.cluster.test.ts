/** A Secret's value rests only in the namespace that it is deployed to. */
import { describe, expect } from "vitest";
import { actionsOf, eventually, type TestApp, test } from "../support/app.ts";
import { configMap, hook, namespace, secret, task, withMetadata } from "../support/objects.ts";
import { readStoredText } from "../support/record.ts";

const otherOf = (app: TestApp) => `${app.namespace}-other`;
const rollBack = ({ client, name, namespace }: TestApp) => client.rollback({ name, namespace, settle: 0 });

function declare(app: TestApp, password: string) {
  const elsewhere = [secret("db", { password }), configMap("url", { url: `postgres://app:${password}@db` })];
  return [
    namespace(otherOf(app)),
    secret("own", { token: "at-home-here" }),
    ...elsewhere.map((each) => withMetadata({ namespace: otherOf(app) }, each)),
  ];
}

async function listKeys(app: TestApp) {
  const api = (await app.admin.readCatalog()).findByName("Secret");
  const { items } = await app.admin.list({ api, namespace: otherOf(app), labelSelector: "fairlead.dev/record-key" });
  return items.map(({ metadata }) => ({ api, namespace: otherOf(app), name: metadata.name }));
}

describe.concurrent("a Secret in another namespace than the record's", () => {
  test("is not readable from the record, and a rollback restores it", async ({ app }) => {
    const passwords = ["first-password", "second-password"];
    for (const password of passwords) await app.sync(declare(app, password));
    const stored = await readStoredText(app);
    expect(stored).toContain(btoa("at-home-here"));
    for (const form of passwords.flatMap((each) => [each, btoa(each)])) expect(stored).not.toContain(form);

    expect(actionsOf(await rollBack(app))).toMatchObject({ "Secret/db": "updated", "ConfigMap/url": "updated" });
    expect((await app.get("Secret/db", otherOf(app))).data).toEqual({ password: btoa("first-password") });
  });

  test("is never rolled back to without its key, and a sync goes on", async ({ app }) => {
    for (const password of ["first-password", "second-password"]) await app.sync(declare(app, password));
    await app.admin.delete((await listKeys(app))[0]);
    await expect(rollBack(app)).rejects.toThrow(/Revision 1 has Secrets that cannot be restored.*Secret\/db/);

    for (const password of ["second-password", "third-password"]) await app.sync(declare(app, password));
    await rollBack(app);
    expect((await app.get("Secret/db", otherOf(app))).data).toEqual({ password: btoa("second-password") });
  });

  test("is deployed with a warning where its key is refused", async ({ app }) => {
    await app.create(namespace(otherOf(app)));
    const { proxy, client } = await app.proxied();
    proxy.intercept(({ path }) => (path.includes(".key-") ? { status: 403 } : undefined));
    await app.sync(declare(app, "first-password").slice(1), { client });
    expect(app.events).toContainEqual(
      expect.objectContaining({ type: "warning", message: expect.stringContaining("no rollback") }),
    );
    expect(await readStoredText(app)).not.toContain(btoa("first-password"));
  });

  test("that a delete hook repeats lets no deletion skip that hook unasked", async ({ app }) => {
    const backup = hook("PreDelete", task("backup", { container: { args: ["first-password"] } }));
    await app.sync([...declare(app, "first-password"), withMetadata({ namespace: otherOf(app) }, backup)]);
    await app.admin.delete((await listKeys(app))[0]);
    await expect(app.delete()).rejects.toThrow(/--no-hooks/);
  });

  test("leaves no key behind, and the key keeps no namespace", async ({ app }) => {
    await app.create(namespace(otherOf(app)));
    await app.sync(declare(app, "first-password").slice(1));
    expect(await listKeys(app)).toHaveLength(1);
    await app.delete();
    expect(await listKeys(app)).toEqual([]);

    await app.sync(declare(app, "first-password"));
    await app.delete();
    await eventually(async () => expect(await app.get(`Namespace/${otherOf(app)}`)).toBeUndefined());
  });
});
