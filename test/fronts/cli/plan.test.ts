import { expect, it } from "vitest";
import { renderMermaid, renderPlan } from "../../../src/fronts/cli/render/plan.ts";
import { applyStep, plan, ref, textOf, wave } from "./samples.ts";

const STEPS = [
  applyStep("Secret/db"),
  applyStep("Deployment/web", wave(0), [{ on: "Secret/db", until: "written", because: "mounts" }]),
  {
    type: "gate",
    id: "g",
    stage: wave(0),
    label: "wave 0 is ready",
    after: [{ on: "Deployment/web", until: "ready" }],
  },
  {
    type: "remove",
    id: "old",
    ref: ref("Service/old"),
    stage: { phase: "Prune", wave: 0 },
    after: [{ on: "g", until: "ready" }],
  },
] as const;

it("shows the order, the reasons and every remark", () => {
  const notes = {
    onFailure: [applyStep("Job/page", { phase: "SyncFail", wave: 0 })],
    moves: [{ ref: ref("Secret/db"), from: wave(1), to: wave(0), because: "Deployment/web mounts it" }],
    hazards: [{ ref: ref("Deployment/web"), message: "Deployment/web needs Secret/tls." }],
    skipped: [{ ref: ref("Job/test"), message: "It is a Helm test." }],
    assumptions: ["No object is live."],
  };
  expect(textOf(renderPlan(plan(STEPS, notes)))).toBe(`wave 0
  Secret/db  app.yaml:1
  Deployment/web  app.yaml:1
    └ mounts Secret/db: waits until it is written
Prune
  delete Service/old

If the sync fails
  SyncFail
    Job/page  app.yaml:1

Skipped
  - Job/test: It is a Helm test.

Moved
  ~ Secret/db moved from wave 1 to wave 0: Deployment/web mounts it

Hazards
  ! Deployment/web needs Secret/tls.

Assumed
  - No object is live.

Plan for prod/shop, in 2 stages: 2 objects to apply, 1 to delete, 1 skipped, 1 moved, 1 hazard`);
});

it("draws the graph in Mermaid", () => {
  expect(textOf(renderMermaid(plan(STEPS, { assumptions: ["No object is live."] })))).toBe(`flowchart RL
  subgraph stepStage0["wave 0"]
    step0["Secret/db"]
    step1["Deployment/web"]
    step2{{"wave 0 is ready"}}
  end
  subgraph stepStage1["Prune"]
    step3["delete Service/old"]
  end
  step1 -->|"mounts"| step0
  step2 -.-> step1
  step3 -.-> step2
  subgraph remarks["Remarks"]
    remark0>"Assumed#58; No object is live."]
  end`);
});

it.each([
  ['a"] --> b', "a#34;#93; --#62; b"],
  ["<b>&amp;", "#60;b#62;#38;amp#59;"],
  ["`*a*`", "#96;#42;a#42;#96;"],
  ["%%{init}%%", "#37;#37;#123;init#125;#37;#37;"],
  ["a\nend", "a end"],
  ["system:café", "system#58;café"],
])("keeps the name %j as text in Mermaid", (name, label) => {
  expect(textOf(renderMermaid(plan([applyStep(`Role/${name}`)])))).toContain(`    step0["Role/${label}"]\n`);
});
