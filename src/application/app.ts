import { type App, isLabel } from "../resource/app.ts";
import { digestOf } from "../resource/json.ts";
import type { Application } from "./application.ts";

/** An Application's name may be longer than a label, and have dots. */
export function appOf({ metadata: { name, namespace } }: Application, destination = "", isElsewhere = false): App {
  const label = isLabel(name) ? name : `${name.replaceAll(".", "-").slice(0, 52)}-${digestOf(name).slice(0, 10)}`;
  return { name: label, namespace: destination, application: { name, namespace, isElsewhere } };
}
