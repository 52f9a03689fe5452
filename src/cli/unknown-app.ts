import { type App, FairleadError } from "../index.ts";

export function unknownApp({ name, namespace }: App): FairleadError {
  const message = `There is no app ${name} in namespace ${namespace}. "fairlead list -A" shows every app.`;
  return new FairleadError("failed", message);
}
