import { expect } from "vitest";
import { test } from "../../controller/e2e/gitops.ts";
import { eventually } from "../../support/app.ts";
import { buildSubject, FILES, UNSUPPORTED } from "./unsupported.ts";

test("the status names each field and setting that is refused or flagged", async ({ gitops, app }) => {
  const { home, repository } = gitops;
  await Promise.all([repository.commit(FILES), gitops.start()]);
  for (const [index, each] of UNSUPPORTED.entries()) {
    const subject = buildSubject(each, `case-${index}`, repository.url, app.namespace);
    const objects = [...(each.settings?.(repository.url) ?? []), subject];
    for (const object of objects) await home.create(object);
    await eventually(async () => {
      const { conditions = [], operationState } = (await home.get(`${subject.kind}/case-${index}`)).status ?? {};
      const told = [...conditions, { type: operationState?.phase, message: operationState?.message }];
      const type = expect.stringMatching(
        each.outcome === "refused" ? /Error/ : /^(UnsupportedField|Notification)Warning$/,
      );
      expect(told, each.name).toContainEqual(
        expect.objectContaining({ type, message: expect.stringContaining(each.name) }),
      );
    });
    for (const { kind, metadata } of objects.toReversed()) await home.remove(`${kind}/${metadata.name}`);
  }
  expect(await app.get("ConfigMap/plain")).toBeUndefined();
});
