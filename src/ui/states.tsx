import type { ReactNode } from "react";
import type { Live } from "./api.ts";
import { Icon, type Tone } from "./marks.tsx";
import { Ago } from "./time.tsx";

/** Stands where there is nothing to show, and says why. */
export function Blank({ tone, title, children }: { tone?: Tone; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="blank" role="status">
      {tone && <Icon tone={tone} />}
      <h2>{title}</h2>
      {children}
    </div>
  );
}

const TITLES: Readonly<Record<number, string>> = {
  0: "Disconnected",
  401: "Disconnected",
  404: "Not found",
  503: "Disconnected",
  504: "No answer yet",
};

/** Shows a live value, or that it is loading or gone. After a failure the last one stays, marked as stale. */
export function Loaded<T>({ live, children }: { live: Live<T>; children(value: T): ReactNode }): ReactNode {
  const { value, failure, answeredAt } = live;
  const title = TITLES[failure?.status ?? -1] ?? "This cannot be read";
  if (failure && (!value || failure.status === 404)) {
    return (
      <Blank tone="warn" title={title}>
        <p>{failure.message}</p>
      </Blank>
    );
  }
  if (!value) return <Blank tone="busy" title="Loading…" />;
  return (
    <>
      {failure && (
        <p className="note warn" role="alert">
          <Icon tone="warn" />
          <span>
            <strong>{title}.</strong> {failure.message} This is how things stood <Ago time={answeredAt} />.
          </span>
        </p>
      )}
      <div className={failure ? "stale" : undefined}>{children(value)}</div>
    </>
  );
}
