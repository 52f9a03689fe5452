import type { ConnectOptions } from "../../kube/cluster.ts";
import type { PreviewOptions } from "../report.ts";

export interface LivePreviewOptions extends PreviewOptions {
  /** Compares with the clusters too. It names the one that has the Applications, and `{}` is the current context. */
  readonly live?: ConnectOptions & {
    /** The controller's namespace. Default: the one that the base's Applications show in the cluster. */
    readonly namespace?: string;
  };
}
