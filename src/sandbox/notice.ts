/** What an Event says. */
export interface Notice {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
  /** The part of the object that it is about, such as `spec.containers{web}`. */
  readonly fieldPath?: string;
}

export function normal(reason: string, message: string): Notice {
  return { type: "Normal", reason, message };
}

export function warning(reason: string, message: string): Notice {
  return { type: "Warning", reason, message };
}
