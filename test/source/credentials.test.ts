import { expect, test } from "vitest";
import { maskCredentials, withoutCredentials } from "../../src/source/url.ts";

test.for([
  ["https://me:pw@host/a", "https://host/a", "https://***@host/a"],
  ["ssh://git:pw@host/a", "ssh://git@host/a", "ssh://git:***@host/a"],
  ["'https://a/?x=1','https://b/?Token=2'", "'https://a/?x=1','https://b/'", "'https://a/?x=1','https://b/?***'"],
])("%s is %s in a message, and %s in a manifest", ([text, without, masked]) => {
  expect([withoutCredentials(text), maskCredentials(text), maskCredentials(masked)]).toEqual([without, masked, masked]);
});

test("a megabyte of URLs stays as it is", () => {
  for (const text of ["://".repeat(350_000), "://?".repeat(250_000)]) expect(withoutCredentials(text)).toBe(text);
});
