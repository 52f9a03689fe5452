import { expect, it } from "vitest";
import { getProviderBehaviour } from "../../src/sandbox/cloud-provider.ts";
import { parseImage } from "../../src/sandbox/node/image.ts";

const DIGEST = `sha256:${"a".repeat(64)}`;

it.each([
  ["nginx", "docker.io/library/nginx:latest"],
  ["team/web__a-b.c:1.2_RC", "docker.io/team/web__a-b.c:1.2_RC"],
  ["localhost:5000/a/b", "localhost:5000/a/b:latest"],
  ["[::1]:5000/a", "[::1]:5000/a:latest"],
  [`Example.com/web:v1@${DIGEST}`, `Example.com/web@${DIGEST}`],
])("reads the image %s", (text, reference) => {
  expect(parseImage(text)).toMatchObject({ reference, fault: undefined });
});

it.each([
  ["web:", "invalid reference format"],
  ["web:v1:v2", "invalid reference format"],
  ["web:{{ tag }}", "invalid reference format"],
  ["https://example.com/web", "invalid reference format"],
  ["example.com//web", "invalid reference format"],
  ["example.com/Web", "invalid reference format: repository name (Web) must be lowercase"],
  [`web@${DIGEST}00`, "invalid checksum digest length"],
])("refuses the image %s", (text, error) => {
  expect(parseImage(text)).toBe(error);
});

it.each([
  ["ebs.csi.aws.com", "works"],
  ["kubernetes.io/aws-ebs", "works"],
  ["sandbox.invalid/disk", "works"],
  ["counterexample.com/disk", "works"],
  ["", "works"],
  ["sandbox.invalid/failing", "fails"],
  ["kubernetes.io/no-provisioner", "absent"],
  ["absent.example/disk", "absent"],
  ["csi.example.com", "absent"],
  ["other.invalid/disk", "absent"],
])("the provider %j %s", (provider, conduct) => {
  expect(getProviderBehaviour(provider)).toBe(conduct);
});
