import { expect, test } from "vitest";
import { getTargetRevision } from "../../src/core/revision.ts";
import { findTip, toRefPatterns } from "../../src/source/fetch/git/refs.ts";

const TAGS = "0.2.3 0.2.9 0.3.0 v1.2.0 v1.3 v1.4.0-rc.2 v1.4.0-rc.10 2.0.0 latest web/v1.0.0 web/v1.1.0".split(" ");
const NAMES = [...TAGS.map((tag) => `refs/tags/${tag}`), ...["main", "1.x", "7.x"].map((name) => `refs/heads/${name}`)];
const REFS = new Map(NAMES.map((ref) => [ref, "commit"]));

test.each([
  ["*", "", "tags/2.0.0"],
  ["1.x", "", "tags/v1.3"],
  ["7.x", "", "heads/7.x"],
  ["v1.3", "", "tags/v1.3"],
  ["1.2", "", undefined],
  [">=1.0.0, <1.3.0", "", "tags/v1.2.0"],
  [">= 1.0 < 2, != 1.3", "", "tags/v1.2.0"],
  ["!=2.0.0", "", "tags/v1.3"],
  [">=1.0.0-0 <2", "", "tags/v1.4.0-rc.10"],
  [">1.4.0-rc.1, <1.4.0-rc.3", "", "tags/v1.4.0-rc.2"],
  ["~>1.2", "", "tags/v1.2.0"],
  ["^0.2.3", "", "tags/0.2.9"],
  ["<=0.2", "", "tags/0.2.9"],
  [">2", "", undefined],
  ["0.1 - 1.2", "", "tags/v1.2.0"],
  ["0.2.x || 0.3.x", "", "tags/0.3.0"],
  ["v1.*", "web/", "tags/web/v1.1.0"],
  ["v1.0.0", "web/", "tags/web/v1.0.0"],
  ["2.*", "web/", undefined],
  ["main", "web/", "heads/main"],
])("the revision %s with the prefix '%s' is %s", (targetRevision, tagPrefix, ref) => {
  const revision = getTargetRevision({ targetRevision, tagPrefix });
  expect(() => toRefPatterns(revision)).not.toThrow();
  expect(findTip(REFS, revision)?.ref).toBe(ref && `refs/${ref}`);
});

test.each([">= x y", "1.*,", "a b", "--upload-pack=x", "a b:1.*"])("the revision %s is refused", (revision) => {
  expect(() => toRefPatterns(revision)).toThrow(/is not a branch|No tag can start/);
});
