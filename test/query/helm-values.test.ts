import { expect, test } from "vitest";
import { mapStrings } from "../../src/core/json.ts";
import { findMasks, maskHelmChanges, maskHelmSecrets } from "../../src/query/view/helm-values.ts";
import { maskCredentials } from "../../src/source/url.ts";

const pair = (name: string, value: string) => ({ name, value });

test.for([
  [
    { parameters: [pair("db.password", "x"), pair("image.tag", "2")] },
    { parameters: [pair("db.password", "***"), pair("image.tag", "2")] },
  ],
  [
    { valuesObject: { secrets: { a: 1, on: true }, keycloak: { tag: "2" } } },
    { valuesObject: { secrets: { a: "***", on: true }, keycloak: { tag: "2" } } },
  ],
  [{ valuesObject: { env: [pair("API_KEY", "x")] } }, { valuesObject: { env: [pair("API_KEY", "***")] } }],
  [{ values: "token: x\ntag: two\n" }, { values: expect.stringMatching(/^(?!.*x)(?=.*tag: two)/s) }],
  [{ values: "tag: 2 # as it is\n" }, { values: "tag: 2 # as it is\n" }],
  ...[
    { valuesObject: { auth: { existingSecret: "db" }, tolerations: [{ key: "gpu" }], tls: [{ secretName: "web" }] } },
    { parameters: [pair("web.tolerations[0].key", "gpu"), pair("topologyKey", "zone")] },
  ].map((helm) => [helm, helm]),
  [{ valuesObject: { affinity: { cookieSecret: "x" } } }, { valuesObject: { affinity: { cookieSecret: "***" } } }],
  [{ values: "password: [x" }, { values: "***" }],
])("%j is shown as %j", ([helm, shown]) => {
  expect(maskHelmSecrets({ status: { history: [{ source: { helm } }] } }).status.history[0].source.helm).toEqual(shown);
});

test.for([
  [{ helm: { values: "db: {password: x}" } }, ["helm.values"]],
  [{ helm: { values: "db: postgres://app:x@db/shop\ntag: 1" } }, ["helm.values"]],
  [{ helm: { valuesObject: { db: { token: "x", name: "y" } } } }, ["helm.valuesObject.db.token"]],
  [{ annotations: { "fairlead.dev/patches": "x" } }, ["annotations.fairlead.dev/patches"]],
  [{ repoURL: "https://git.example/shop?token=x" }, ["repoURL"]],
  [{ helm: { values: "# ***\nschedule: '* * *'" }, directory: { include: "***" } }, []],
])("what was shown of %j cannot pass for it", ([source, paths]) => {
  expect(findMasks(source)).toEqual([]);
  expect(findMasks(mapStrings(maskHelmSecrets(source), maskCredentials))).toEqual(paths);
});

test("a change of a hidden value still shows", () => {
  const side = (password: string) => ({ helm: { valuesObject: { password, token: "same" } } });
  const { before, after } = maskHelmChanges({ before: side("old"), after: side("new") });
  expect([before.helm.valuesObject, after.helm.valuesObject]).toEqual([
    { password: "*** (before)", token: "***" },
    { password: "*** (after)", token: "***" },
  ]);
});
