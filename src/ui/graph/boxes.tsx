import type { HTMLAttributes, ReactNode } from "react";
import { formatStage } from "../../resource/stage.ts";
import type { Node } from "../../view/model.ts";
import { Icon, toneOf } from "../marks.tsx";
import { remarkOn } from "../remarks.ts";
import { hrefWith, type Route, replaceWith } from "../route.ts";
import type { Fold } from "./fold.ts";
import { hasLongName, sentenceOf } from "./layout.ts";

/** Names often differ only in their last letters, so a name is cut before these. */
const NAME_END = 8;

type Placing = HTMLAttributes<HTMLElement> & { route: Route };

export function openFoldsIn({ query }: Route): string[] {
  return query.open?.split(",") ?? [];
}

function tagOf({ role, state, move, differs, hook }: Node): string | undefined {
  if (role === "cause" && (state === "failed" || state === "stalled")) return "root cause";
  if (move) return "moved early";
  if (differs && state !== "held") return "differs";
  return hook ? "hook" : undefined;
}

export function NodeBox({ node, route, ...placing }: Placing & { node: Node }): ReactNode {
  const { key, ref, state, message, role, outside } = node;
  const tag = tagOf(node);
  const sentence = sentenceOf(node);
  return (
    <a
      {...placing}
      className={["box", toneOf(state), role, outside && "outside"].filter(Boolean).join(" ")}
      href={hrefWith(route, { object: key })}
      aria-current={route.query.object === key || undefined}
      aria-label={[`${ref.kind}/${ref.name}`, state, tag].filter(Boolean).join(", ")}
      title={`${ref.kind}/${ref.name}, in ${formatStage(node.stage)}, ${message}. ${remarkOn(node) ?? ""}`.trim()}
    >
      <span className="box-kind">
        <span>{ref.kind}</span>
        {tag && <span className="tag">{tag}</span>}
      </span>
      <span className={hasLongName(node) ? "box-name long" : "box-name"}>
        <strong>
          <span>{ref.name.slice(0, -NAME_END)}</span>
          {ref.name.slice(-NAME_END)}
        </strong>
        <span className="box-state">
          <Icon tone={toneOf(state)} />
          {state}
        </span>
      </span>
      {sentence && <span className="box-sentence">{sentence}</span>}
    </a>
  );
}

export function FoldBox({ fold, route, ...placing }: Placing & { fold: Fold }): ReactNode {
  const { key, kind, state, size, shown } = fold;
  const others = openFoldsIn(route).filter((each) => each !== key);
  const toggle = (): void => replaceWith(hrefWith(route, { open: (shown ? others : [...others, key]).join(",") }));
  return (
    <button
      {...placing}
      type="button"
      className={`box fold ${toneOf(state)}`}
      aria-expanded={shown > 0}
      onClick={toggle}
    >
      <span className="box-kind">
        <span>{kind}</span>
        <span className="tag">{shown === 0 ? "show" : shown < size ? `hide first ${shown}` : "hide"}</span>
      </span>
      <span className="box-name">
        <strong>{size} objects</strong>
        <span className="box-state">
          <Icon tone={toneOf(state)} />
          {state}
        </span>
      </span>
    </button>
  );
}
