import { useCallback, useEffect, useState } from "react";
import type { PageSession } from "../../query/view/protocol.ts";
import { type ApiFailure, requestJson, SESSION_ENDED } from "./api.ts";

export interface SessionState {
  readonly session?: PageSession;
  readonly failure?: ApiFailure;
  /** Whether the server has refused a request since the session was read. */
  readonly hasEnded?: boolean;
}

/** Who is signed in, and a function that asks the server again. */
export function useSession(): [SessionState, () => Promise<void>] {
  const [state, setState] = useState<SessionState>({});
  const reload = useCallback(
    () =>
      requestJson<PageSession>("/api/page/session").then(
        (session) => setState({ session }),
        (failure: ApiFailure) => setState({ failure }),
      ),
    [],
  );
  useEffect(() => {
    const end = (): void =>
      setState(({ session }) => ({ session: session && { ...session, user: undefined }, hasEnded: true }));
    void reload();
    addEventListener(SESSION_ENDED, end);
    return () => removeEventListener(SESSION_ENDED, end);
  }, [reload]);
  return [state, reload];
}
