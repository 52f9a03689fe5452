/** Plays each history twice, once with Helm alone and once with Fairlead for some steps, and compares the clusters. */
import { expect } from "vitest";
import { withoutStamp } from "../../src/core/app.ts";
import { TestApp } from "../support/app.ts";
import { configMap, deployment } from "../support/objects.ts";
import { findProgram } from "../support/programs.ts";
import { helmHook, KEPT, TestChart, test, when } from "./charts.ts";

const RELEASE = { facts: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}" };
const EVENTS = ["install", "upgrade", "rollback"].flatMap((action) => [`pre-${action}`, `post-${action}`]);

const TEMPLATES = [
  KEPT,
  configMap("release", RELEASE),
  '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"{{ .Values.key }}": "{{ .Values.size }}"}}',
  deployment("web", { tag: "v{{ .Values.size }}" }),
  when(".Values.extra", configMap("extra")),
  ...EVENTS.map((event) => helmHook(event, configMap(event, RELEASE))),
  helmHook(EVENTS.join(), configMap("passing"), { policy: "hook-succeeded" }),
];

type Step = ["helm" | "fairlead", "deploy", object] | ["helm" | "fairlead", "rollback", number];

const [A, B, C] = [
  { size: 1, key: "a", extra: true },
  { size: 2, key: "b", extra: false },
  { size: 3, key: "c", extra: true },
];

const HISTORIES: Record<string, Step[]> = {
  "Fairlead alone": [
    ["fairlead", "deploy", A],
    ["fairlead", "deploy", B],
    ["fairlead", "rollback", 1],
    ["fairlead", "deploy", C],
  ],
  "a takeover, a rollback to Helm's revision, and the way back": [
    ["helm", "deploy", A],
    ["fairlead", "deploy", B],
    ["fairlead", "rollback", 1],
    ["helm", "deploy", C],
    ["helm", "rollback", 2],
    ["helm", "rollback", 1],
  ],
  "turn by turn": [
    ["fairlead", "deploy", B],
    ["helm", "deploy", A],
    ["fairlead", "rollback", 1],
    ["helm", "deploy", C],
    ["fairlead", "deploy", B],
  ],
};

function play(chart: TestChart, [tool, action, argument]: Step) {
  if (action === "deploy") return tool === "helm" ? chart.helmUpgrade(argument) : chart.sync(argument);
  return tool === "helm" ? chart.helm("rollback", "shop", String(argument)) : chart.rollback(argument);
}

/** All that a user can see of the release. UIDs and passwords differ, so it has only whether they are new. */
function observer(chart: TestChart) {
  const seen = new Set<unknown>();
  const isNew = (value: unknown) => !seen.has(value) && Boolean(seen.add(value));
  return async () => {
    const kinds = await Promise.all(["ConfigMap", "Deployment"].map((kind) => chart.app.list(kind)));
    const objects = kinds
      .flat()
      .filter(({ metadata }) => metadata.name !== "kube-root-ca.crt")
      .map((object) => {
        const { name, labels, annotations, uid } = withoutStamp(object).metadata;
        const release = annotations?.["meta.helm.sh/release-name"];
        return {
          name,
          labels: { ...labels },
          release,
          data: object.data,
          pods: object.spec?.template,
          isNew: isNew(uid),
        };
      });
    const hasNewPassword = isNew((await chart.data("Secret/kept")).password);
    return { objects, hasNewPassword, history: await chart.helmHistory(), values: await chart.helmValues() };
  };
}

const CASES = (["helm", "helm3"] as const).flatMap((program) =>
  Object.keys(HISTORIES).map((name) => ({ program, name })),
);

test.concurrent.for(CASES)(
  "with $program, $name",
  { timeout: 180_000 },
  async ({ program, name }, { admin, app, chart }) => {
    const other = new TestApp(admin);
    await other.open();
    app.afterwards(() => other.close());
    const model = await TestChart.open(other);
    for (const each of [chart, model]) {
      each.program = await findProgram(program);
      await each.write(TEMPLATES);
    }
    const [observe, observeModel] = [observer(chart), observer(model)];
    for (const [tool, ...step] of HISTORIES[name]) {
      await Promise.all([play(chart, [tool, ...step]), play(model, ["helm", ...step])]);
      const [actual, expected] = await Promise.all([observe(), observeModel()]);
      expect(actual, JSON.stringify([tool, ...step])).toEqual(expected);
    }

    expect((await app.delete())?.outcome).toBe("succeeded");
    expect(await app.list("Secret")).toEqual([]);
    expect(await app.list("Deployment")).toEqual([]);
    expect(await app.get("ConfigMap/extra")).toBeUndefined();
  },
);
