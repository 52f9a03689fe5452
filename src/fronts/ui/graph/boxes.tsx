/** The boxes of a graph: an object or an app, and a fold of many. */
import type { HTMLAttributes, ReactNode } from "react";
import { type PageRoute, replaceQuery, toNodeHref } from "../route.ts";
import { Badge, getTone } from "../widgets.tsx";
import { type DrawnNode, describePlacement, FOLD_STEP, type Fold, getShownState, hasDrifted } from "./fold.ts";
import { getCaption, hasLongName } from "./layout.ts";

/** How many letters at the end of a name always show, since names often differ only there. */
const NAME_END = 8;

type BoxProps = HTMLAttributes<HTMLElement> & { route: PageRoute };

export function getOpenFolds({ query }: PageRoute): string[] {
  return query.open?.split(",") ?? [];
}

function getTag(node: DrawnNode): string | undefined {
  const { role, move, hook, band } = node;
  if (role === "cause" && (band || node.state === "failed" || node.state === "stalled")) return "root cause";
  if (hasDrifted(node)) return band ? "OutOfSync" : "differs";
  if (move) return "moved early";
  return hook ? "hook" : undefined;
}

/** A link to an object's panel or, if it is an app, to its page. */
export function NodeBox({ node, route, ...props }: BoxProps & { node: DrawnNode }): ReactNode {
  const { ref, message, role, outside } = node;
  const state = getShownState(node);
  const tag = getTag(node);
  const caption = getCaption(node);
  return (
    <a
      {...props}
      className={["box", getTone(state), role, outside && "outside", hasDrifted(node) && "drifted"]
        .filter(Boolean)
        .join(" ")}
      href={toNodeHref(node, route)}
      title={[`${ref.kind}/${ref.name}`, message, describePlacement(node)].filter(Boolean).join("\n")}
    >
      {/* What is drawn has the name in two pieces, so a screen reader gets it whole from here. */}
      <span className="spoken">{[`${ref.kind}/${ref.name}`, state, tag].filter(Boolean).join(", ")}</span>
      <span className="box-kind" aria-hidden="true">
        <span>{ref.kind}</span>
        {tag && <span className="tag">{tag}</span>}
      </span>
      <span className={hasLongName(node) ? "box-name long" : "box-name"} aria-hidden="true">
        <strong>
          <span>{ref.name.slice(0, -NAME_END)}</span>
          {ref.name.slice(-NAME_END)}
        </strong>
        <Badge className="box-state" state={state} />
      </span>
      {caption && (
        <span className="box-sentence" aria-hidden="true">
          {caption}
        </span>
      )}
    </a>
  );
}

export function FoldBox({ fold, route, ...props }: BoxProps & { fold: Fold }): ReactNode {
  const { key, kind, state, size, isOpen, restOf } = fold;
  const open = getOpenFolds(route);
  const toggle = (): void =>
    replaceQuery(route, { open: (isOpen ? open.filter((each) => each !== key) : [...open, restOf ?? key]).join(",") });
  const offer = restOf ? `show ${Math.min(size, FOLD_STEP)}` : "show";
  const isGreenButDrifted = fold.hasDrifted && getTone(state) === "good";
  return (
    <button
      {...props}
      type="button"
      className={`box fold ${getTone(state)}${fold.hasDrifted ? " drifted" : ""}`}
      aria-expanded={restOf ? undefined : isOpen}
      onClick={toggle}
    >
      <span className="box-kind">
        <span>{kind}</span>
        <span className="tag">{isOpen ? "hide" : offer}</span>
      </span>
      <span className="box-name">
        <strong>
          {size} {restOf ? "more" : kind.startsWith("Application") ? "apps" : "objects"}
        </strong>
        <Badge className="box-state" state={isGreenButDrifted ? "OutOfSync" : state} />
      </span>
    </button>
  );
}
