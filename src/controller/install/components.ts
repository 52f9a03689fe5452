/** The programs that an installation runs. */
import { CONTROLLER } from "../../argo/api/names.ts";

export interface Component {
  /** The name of its Deployment, its Service and its ServiceAccount. */
  readonly name: string;
  /** The command of `fairlead` that it runs, which also names its container. */
  readonly command: string;
  /** The path that answers 200 once it can work. */
  readonly readinessPath: string;
}

export const CONTROLLER_COMPONENT: Component = { name: CONTROLLER, command: "controller", readinessPath: "/readyz" };
export const SERVER_COMPONENT: Component = { name: "fairlead-server", command: "server", readinessPath: "/healthz" };
