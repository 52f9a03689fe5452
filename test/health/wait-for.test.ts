import { expect, test } from "vitest";
import { AnnotationError } from "../../src/core/object.ts";
import { judgeVanished } from "../../src/health/judge.ts";
import { parseWaitRules } from "../../src/health/wait/annotations.ts";
import * as make from "../support/objects.ts";
import { conditions, contextOf, gist, judged, live, ownedBy, podWith, waitingFor } from "./scenes.ts";

const asking = (value, target) => make.annotated({ "pulumi.com/waitFor": value }, target);
const widget = (status) => live(make.widget("example.com", "one"), status);
const job = (status) => live(make.job("import"), status);
const STATUS = {
  phase: "Up",
  count: 3,
  on: false,
  items: [{ a: "x" }, { a: "y=z" }],
  ...conditions(["Synced", "True"]),
};

test.each([
  ["condition=Synced", "ready"],
  ["condition=synced=true", "ready"],
  ["condition=Synced=False", "progressing"],
  ["condition=Absent=False", "progressing"],
  ["jsonpath={.status.phase}", "ready"],
  ["jsonpath={ .status.items }", "ready"],
  ["jsonpath={.status.absent}", "progressing"],
  ["jsonpath={.status.phase}=Up", "ready"],
  ["jsonpath={.status.phase}=up", "progressing"],
  ["jsonpath={.status.count}=3", "ready"],
  ["jsonpath={.status.on}=false", "ready"],
  ["jsonpath={.status.items[*].a}=x", "ready"],
  ["jsonpath={.status.items[*].a}=y=z", "progressing"],
  ['jsonpath={.status.items[?(@.a!="}"&&@.a!="x")].a}=y=z', "ready"],
  ["jsonpath={.status.items}=x", "stalled"],
  ['["condition=Synced", "jsonpath={.status.count}=3"]', "ready"],
  ['["condition=Synced", "jsonpath={.status.count}=4"]', "progressing"],
])("%s is %s", (value, state) => {
  expect(judged(asking(value, widget(STATUS))).state).toBe(state);
});

test.each([
  "Ready",
  "condition=",
  "condition=Ready=",
  "jsonpath=.status.phase",
  "jsonpath='{.status.phase}'=Up",
  "jsonpath={.status.phase}=",
  "jsonpath={.status.phase}==Up",
  "jsonpath={.a[]}",
  "[]",
  "[1]",
  "[condition=Ready]",
])("%s is refused", (value) => {
  expect(() => parseWaitRules(asking(value, widget()))).toThrow(AnnotationError);
});

test.each(["fairlead.dev/wait-for", "fairlead.dev/waitFor"])("%s beats Pulumi's annotation", (name) => {
  const target = make.annotated({ [name]: "condition=Synced" }, asking("condition=Absent", widget(STATUS)));
  expect(judged(target).state).toBe("ready");
});

const failed = job(conditions(["Failed", "True"]));
const crashing = podWith(waitingFor("CrashLoopBackOff"), {}, ownedBy(job()));
const unpullable = podWith(waitingFor("ErrImagePull"), {}, ownedBy(job()));
const skipped = make.annotated({ "pulumi.com/skipAwait": "true" }, widget());
const claim = live(make.claim("data", "fast"), { phase: "Pending" });
const EITHER_END = 'jsonpath={.status.conditions[?(@.type=="Failed"||@.type=="Complete")].status}=True';

test.each([
  ["yields to skipAwait", "nonsense", skipped, [], {}, "unverified WaitSkipped"],
  ["is absent when empty", "", widget({ phase: "Running" }), [], {}, "ready Ready"],
  [
    "beats a script",
    "condition=Synced",
    widget(STATUS),
    [],
    { healthCheck: () => ({ status: "Degraded", message: "" }) },
    "ready Ready",
  ],
  ["replaces the rule", "condition=Absent", widget(conditions(["Ready", "True"])), [], {}, "progressing WaitFor"],
  [
    "waits for the generation",
    "jsonpath={.status.phase}",
    widget({ ...STATUS, observedGeneration: 0 }),
    [],
    {},
    "progressing WaitFor",
  ],
  [
    "doubts an unchanged status",
    "condition=Synced",
    widget(STATUS),
    [],
    { baseline: widget(STATUS) },
    "unverified NoStatus",
  ],
  ["does not doubt the spec", "jsonpath={.spec}", widget(STATUS), [], { baseline: widget(STATUS) }, "ready Ready"],
  ["waits for a silent operator", "condition=Synced", widget(), [], {}, "progressing WaitFor"],
  ["does not in a rehearsal", "condition=Synced", widget(), [], { rehearsal: true }, "unverified Rehearsal"],
  ["waits for a Job in one", "condition=Complete", job({ active: 1 }), [], { rehearsal: true }, "progressing WaitFor"],
  ["names a failed Job", "condition=Complete", failed, [], {}, "failed JobFailed"],
  ["names a crash", "condition=Complete", job({ active: 1 }), [crashing], {}, "stalled CrashLoopBackOff"],
  ["may ask for a failure", "condition=Failed", failed, [], {}, "ready Ready"],
  ["sits through the crash that leads to it", EITHER_END, job({ active: 1 }), [crashing], {}, "progressing WaitFor"],
  [
    "gives its last sign the grace",
    "condition=Failed",
    job(conditions(["FailureTarget", "True"])),
    [],
    {},
    "stalled JobFailed",
  ],
  ["still names a missing image", "condition=Failed", job({ active: 1 }), [unpullable], {}, "stalled ImagePullFailed"],
  ["may ask for that too", "jsonpath={..waiting.reason}=ImagePullBackOff", unpullable, [], {}, "progressing WaitFor"],
  ["does not take no failure for one", "jsonpath={.status.failed}=0", failed, [], {}, "failed JobFailed"],
  [
    "ends when a Job ends otherwise",
    "condition=Failed",
    job(conditions(["Complete", "True"])),
    [],
    {},
    "stalled Degraded",
  ],
  [
    "does not deadlock a claim",
    "jsonpath={.status.phase}=Bound",
    claim,
    [live(make.storageClass("fast"))],
    {},
    "deferred WaitForFirstConsumer",
  ],
])("waitFor %s", (_, value, target, others, more, expected) => {
  expect(gist(asking(value, target), others, more)).toContain(`${expected} `);
});

test("an unmet waitFor says what is there now", () => {
  const value = '["jsonpath={.status.phase}=Down", "condition=Synced", "condition=Ready"]';
  expect(judged(asking(value, widget(STATUS)))).toMatchObject({
    message: "waits for {.status.phase}=Down and condition Ready=True",
    evidence: ['{.status.phase} is "Up"', "There is no condition Ready"],
  });
});

test.each(["aGVsbG8=", "b3RoZXI="])("a Secret's data is never shown, when it is %s", (token) => {
  const secret = live(make.object("v1", "Secret", "db", { data: { token } }));
  expect(JSON.stringify(judged(asking("jsonpath={.data.token}=aGVsbG8=", secret)))).not.toContain(token);
});

test.each([
  [job(conditions(["Complete", "True"])), "condition=Complete", "Ready"],
  [failed, "condition=Failed", "Ready"],
  [failed, "condition=Complete", "JobFailed"],
  [widget(STATUS), "condition=Synced", "Deleted"],
])("what had ended keeps its outcome when it is deleted, case %#", (last, value, reason) => {
  const target = asking(value, last);
  expect(judgeVanished(target, parseWaitRules(target), contextOf()).reason).toBe(reason);
});

test.each([`.status.deep${"[0,0,0,0,0,0,0,0,0,0]".repeat(12)}`, ".status..[?($..[?($..[?($..[?($..[?($..*)])])])])]"])(
  "the path %s is stopped, and named as the cause",
  (path) => {
    const deep = JSON.parse(`${"[".repeat(14)}${"]".repeat(14)}`);
    expect(judged(asking(`jsonpath={${path}}`, widget({ ...STATUS, deep })))).toMatchObject({
      state: "stalled",
      message: "has a waitFor path that takes more than 250,000 steps",
    });
  },
);
