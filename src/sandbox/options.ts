export interface SandboxUpOptions {
  /**
   * A folder with etcd, kube-apiserver, kube-controller-manager and kube-scheduler. Default: `FAIRLEAD_SANDBOX_BIN`,
   * then the cache, which the first run fills.
   */
  readonly binaries?: string;
  /** Whether the API server calls admission webhooks. Default false, a rehearsal, since no pod could answer. */
  readonly admissionWebhooks?: boolean;
  /** Takes a line for a person to read at each slow step. */
  readonly onProgress?: (message: string) => void;
}

export interface SandboxOptions extends SandboxUpOptions {
  /** Multiplies the simulated back-offs, but not the seconds in an image's tag. Default 1. */
  readonly backoffScale?: number;
  /** Gives up the start. It has no effect on a sandbox that has started, so an interrupted sync can still finish. */
  readonly signal?: AbortSignal;
}

export interface Sandbox {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The API server's URL. */
  readonly server: string;
  /** The folder of the programs that it runs. */
  readonly binaries: string;
  /** Kills the API server, and resolves once a new one is ready at the same address with the same data. */
  restartApiServer(): Promise<void>;
  /** Ends every process and removes every file. It is safe to call again. */
  stop(): Promise<void>;
}

export interface KeptSandbox extends Pick<Sandbox, "kubeconfig" | "server"> {
  readonly alreadyRunning: boolean;
}
