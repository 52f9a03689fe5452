import { expect, test } from "vitest";
import { manifestsOf, planOffline } from "../../src/index.ts";

const CIPHERTEXT = `ENC[AES256_GCM,data:c2FtcGxl,iv:${"a".repeat(43)}=,tag:c2FtcGxl,type:str]`;
const WHOLE_FILE = `password: ${CIPHERTEXT}\nsops:\n  mac: ${CIPHERTEXT}\n`;
const VAULT = "<path:kv/data/shop#token>";
const object = (kind: string, fields: object, annotations = {}, apiVersion = "v1") => ({
  apiVersion,
  kind,
  metadata: { name: "a", annotations },
  ...fields,
});
const secret = (text: string, annotations = {}) => object("Secret", { stringData: { key: text } }, annotations);
const configMap = (text: string) => object("ConfigMap", { data: { key: text } });
const plan = (each: object) => planOffline({ name: "shop", manifests: manifestsOf([each]) });

test.each([
  ["ciphertext in a Secret", secret(CIPHERTEXT), /stringData\.key of Secret\/a is SOPS ciphertext/],
  ["ciphertext in base64", object("Secret", { data: { key: btoa(CIPHERTEXT) } }), /data\.key of Secret\/a is SOPS/],
  ["a whole encrypted file in a Secret", secret(WHOLE_FILE), /SOPS ciphertext/],
  ["ciphertext in a ConfigMap", configMap(CIPHERTEXT), /data\.key of ConfigMap\/a is SOPS/],
  ["ciphertext within a URL", configMap(`postgres://shop:${CIPHERTEXT}@db`), /SOPS ciphertext/],
  ["a vault path", secret(`token=${VAULT}`), /placeholder of argocd-vault-plugin/],
  ["a vault path in place of base64", object("Secret", { data: { key: VAULT } }), /placeholder of argocd-vault-plugin/],
  ["a vault path in base64", object("Secret", { data: { key: btoa(VAULT) } }), /placeholder of argocd-vault-plugin/],
  ["a vault path with a modifier", configMap("<path:kv/data/shop#token | base64encode>"), /placeholder/],
  ["a vault key", secret("<password>", { "avp.kubernetes.io/path": "kv/data/shop" }), /placeholder/],
  ["a reference of vals within a text", secret("db://ref+vault://kv/shop#/user+@db"), /placeholder of vals/],
  ["a reference of vals", secret("ref+vault://kv/shop#/token"), /placeholder of vals/],
])("refuses %s", (_, each, problem) => {
  expect(() => plan(each)).toThrow(problem);
});

test.each([
  ["a whole encrypted file for a pod to open", configMap(WHOLE_FILE)],
  ["a document that quotes a placeholder", configMap(`Write ${VAULT} there.`)],
  ["angle brackets with no vault annotation", secret("<password>")],
  ["what a webhook fills in", secret("vault:secret/data/shop#token")],
  ["a reference that a container resolves", configMap("ref+vault://kv/shop#/token")],
  ["ciphertext that is meant", secret(WHOLE_FILE, { "kustomize.toolkit.fluxcd.io/decrypt": "Disabled" })],
  ["a placeholder that is meant", secret(VAULT, { "avp.kubernetes.io/ignore": "true" })],
  [
    "an Application's value for its own plugin",
    object("Application", { spec: { value: VAULT } }, {}, "argoproj.io/v1alpha1"),
  ],
])("takes %s", (_, each) => {
  expect(plan(each).steps.map(({ type }) => type)).toContain("apply");
});
