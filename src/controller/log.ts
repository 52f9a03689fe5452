/** One line of the controller's log. It never holds a secret value. */
export interface LogEntry {
  readonly level: "debug" | "info" | "warn" | "error";
  readonly message: string;
  /** These two are as `namespace/name`. */
  readonly application?: string;
  readonly applicationSet?: string;
  readonly [field: string]: string | number | boolean | undefined;
}

export type Log = (entry: LogEntry) => void;
