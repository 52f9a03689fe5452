/** Words the checks, the steps and the outcome of `app adopt`. */
import type { Adoption, AdoptionFinding, AdoptionStep } from "../../../index.ts";
import { joinBlocks, type Line, type Mark, renderParagraph, renderSection, toLines } from "./line.ts";

const STEPS: Readonly<Record<AdoptionStep["action"], string>> = {
  create: "create the copy, held",
  hold: "hold the original, and take its finalizers off",
  await: "wait until its controller has seen the hold",
  update: "bring the copy up to date",
  delete: "delete the original",
  release: "release the copy",
};

export function renderStep({ kind, name, action }: AdoptionStep, mark: Mark): Line {
  return { mark, text: `${kind}/${name}: ${STEPS[action]}` };
}

function renderFindings(findings: readonly AdoptionFinding[], mark: Mark): Line[] {
  return findings.flatMap(({ kind, name, message, remedy }) =>
    renderParagraph(mark, [`${kind}/${name}: ${message}`, ...(remedy ? [remedy] : [])].join("\n")),
  );
}

function renderChecks({ outcome, steps, namespace, controller }: Adoption): Line[] {
  const checks = [
    controller === "Fairlead" ? `Fairlead's controller runs for ${namespace}.` : `${namespace} has Argo CD's settings.`,
    "No operation is running, no name is taken, and nothing would make an original again.",
    `Neither the settings in ${namespace} nor the first sync stand in the way.`,
  ];
  return outcome === "planned" && steps.length > 0 ? renderSection("Checks", toLines(checks, { mark: "done" })) : [];
}

function renderEdits({ outcome, edits, from, namespace }: Adoption): Line[] {
  const heading =
    outcome === "planned"
      ? `After these steps, and not before, commit metadata.namespace: ${namespace} for these. A commit before them would delete their objects.`
      : `Now commit metadata.namespace: ${namespace} for these, which would be made again in ${from}:`;
  const lines = edits.map(({ kind, name, parent, origin }) => `${kind}/${name}, in ${origin} of Application/${parent}`);
  return renderSection(heading, toLines(lines));
}

function renderOutcome({ outcome, kind, name, from, namespace, controller, steps, problems }: Adoption): Line[] {
  const title = `${kind} ${name}`;
  switch (outcome) {
    case "refused": {
      const count = problems.length === 1 ? "1 problem" : `${problems.length} problems`;
      const rest = steps.length > 0 ? "Mend that, and run this again to finish the move." : "Nothing was written.";
      return [{ mark: "failed", text: `${title} cannot move to ${namespace}: ${count}. ${rest}` }];
    }
    case "planned":
      return [
        {
          text: `${title} ${steps.length > 0 ? `can move from ${from} to` : "is in"} ${namespace}. Nothing was written.`,
        },
      ];
    case "suspended":
      return [{ mark: "note", text: `${title} is in ${namespace}, and stays held. After the commit, run this again.` }];
    case "succeeded": {
      const text =
        steps.length > 0 ? `has moved to ${namespace}, where ${controller} runs it` : `is in ${namespace} already`;
      return [{ mark: "done", text: `${title} ${text}.` }];
    }
  }
}

export function renderAdoption(adoption: Adoption): Line[] {
  const { outcome, steps, problems, warnings } = adoption;
  return joinBlocks([
    renderChecks(adoption),
    renderFindings(warnings, "warning"),
    renderFindings(problems, "failed"),
    outcome === "planned"
      ? renderSection(
          "Steps",
          steps.map((each) => renderStep(each, "idle")),
        )
      : [],
    renderEdits(adoption),
    renderOutcome(adoption),
  ]);
}
