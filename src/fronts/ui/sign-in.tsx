/** Signing in and out. The view leaves the address as it is, so one comes back to the same place. */
import { type FormEvent, type ReactNode, useState } from "react";
import type { PageSession } from "../../query/view/protocol.ts";
import { type ApiFailure, requestJson } from "./api.ts";
import { Alert } from "./widgets.tsx";

interface SessionProps {
  readonly session: PageSession;
  /** Called once someone has signed in or out. */
  onChange(): Promise<void>;
}

function PasswordForm({ session, onChange }: SessionProps): ReactNode {
  const [progress, setProgress] = useState<"asking" | ApiFailure>();
  const submit = async (event: FormEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const login = Object.fromEntries(new FormData(event.currentTarget));
    setProgress("asking");
    setProgress(
      await requestJson("/api/v1/session", login)
        .then(onChange)
        .then(
          () => undefined,
          (failure: ApiFailure) => failure,
        ),
    );
  };
  return (
    <form onSubmit={submit}>
      <label>
        Username
        <input type="text" name="username" autoComplete="username" autoCapitalize="none" required />
      </label>
      <label>
        Password
        <input type="password" name="password" autoComplete="current-password" required />
      </label>
      {progress instanceof Error && <Alert>{progress.message}</Alert>}
      <button type="submit" className={session.provider ? undefined : "primary"} disabled={progress === "asking"}>
        Sign in
      </button>
    </form>
  );
}

export function SignIn({ session, hasEnded, onChange }: SessionProps & { hasEnded?: boolean }): ReactNode {
  const { provider, isProviderBroken, hasPasswords, allowsAnonymous } = session;
  const query = new URLSearchParams({ return_url: `/${location.hash}` });
  return (
    <div className="sign-in card">
      <h1>Sign in to Fairlead</h1>
      {hasEnded && (
        <p className="note" role="status">
          Your session has ended. Sign in to go on where you were.
        </p>
      )}
      {provider && (
        <a className="button primary" href={`/auth/login?${query}`}>
          Sign in with {provider}
        </a>
      )}
      {isProviderBroken && <Alert>Single sign-on is set up wrongly. The server's log says how.</Alert>}
      {provider && hasPasswords && <p className="divider dim">or with a local account</p>}
      {hasPasswords && <PasswordForm session={session} onChange={onChange} />}
      {!provider && !isProviderBroken && !hasPasswords && (
        <p>
          This server has no way to sign in yet. An administrator can add <code>oidc.config</code> or an account to{" "}
          <code>argocd-cm</code>.
        </p>
      )}
      {allowsAnonymous && (
        <button type="button" className="quiet" onClick={onChange}>
          Go on without signing in
        </button>
      )}
    </div>
  );
}

export function SignedInUser({ session: { user }, onChange }: SessionProps): ReactNode {
  const [failure, setFailure] = useState<ApiFailure>();
  const signOut = (): Promise<void> =>
    requestJson<{ url?: string }>("/auth/logout", {}).then(
      ({ url }) => (url ? location.assign(url) : onChange()),
      setFailure,
    );
  return (
    <>
      <span className="user" title={user?.groups.length ? `In ${user.groups.join(", ")}` : undefined}>
        {user?.name}
      </span>
      <button type="button" className="quiet" onClick={signOut}>
        Sign out
      </button>
      {failure && <Alert>You are still signed in. {failure.message}</Alert>}
    </>
  );
}
