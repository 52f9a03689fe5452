import { type ReactNode, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { AppPage } from "./app.tsx";
import { AppListPage } from "./list/page.tsx";
import { toAppPath, toHref, useRoute } from "./route.ts";
import { useSession } from "./session.ts";
import { SignedInUser, SignIn } from "./sign-in.tsx";
import { EmptyState, ErrorBoundary } from "./widgets.tsx";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/lists.css";
import "./styles/graph.css";
import "./styles/overlays.css";
import "./styles/touch.css";

const THEMES = { "light dark": "System theme", light: "Light", dark: "Dark" };

function ThemeChoice(): ReactNode {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "light dark");
  useEffect(() => {
    document.documentElement.style.colorScheme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={({ target }) => setTheme(target.value)}>
      {Object.entries(THEMES).map(([value, name]) => (
        <option key={value} value={value}>
          {name}
        </option>
      ))}
    </select>
  );
}

function CurrentView(): ReactNode {
  const route = useRoute();
  const { target } = route;
  const place = target ? toAppPath(target) : (route.query.page ?? "");
  const name = target?.name ?? "Apps";
  useEffect(() => {
    document.title = `${name} · Fairlead`;
    scrollTo(0, 0);
  }, [place, name]);
  return (
    <ErrorBoundary key={target && place}>
      {target ? <AppPage target={target} route={route} /> : <AppListPage route={route} />}
    </ErrorBoundary>
  );
}

function Page(): ReactNode {
  const [{ session, failure, hasEnded }, reload] = useSession();
  const [wantsToSignIn, setWantsToSignIn] = useState(false);
  const onChange = (): Promise<void> => reload().then(() => setWantsToSignIn(false));
  const isShared = session?.servedBy === "server";
  const showsSignIn = isShared && !session.user && (hasEnded || wantsToSignIn || !session.allowsAnonymous);
  const getContent = (): ReactNode => {
    if (showsSignIn) return <SignIn session={session} hasEnded={hasEnded} onChange={onChange} />;
    if (session && !hasEnded) return <CurrentView key={session.user?.name} />;
    if (!failure && !hasEnded) return <EmptyState tone="busy" title="Loading…" />;
    return (
      <EmptyState tone="warn" title="Disconnected">
        <p>{failure?.message ?? "This address is no longer valid. Open the one that fairlead ui has printed."}</p>
        <button type="button" onClick={reload}>
          Try again
        </button>
      </EmptyState>
    );
  };
  return (
    <>
      <nav className="top" aria-label="Fairlead">
        <a className="brand" href={toHref({})}>
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <circle cx="12" cy="12" r="6" />
            <path d="M2 18.5 22 5.5" />
          </svg>
          <span>Fairlead</span>
        </a>
        <ThemeChoice />
        {isShared && session.user && <SignedInUser session={session} onChange={onChange} />}
        {isShared && !session.user && !showsSignIn && (
          <button type="button" onClick={() => setWantsToSignIn(true)}>
            Sign in
          </button>
        )}
      </nav>
      <main>{getContent()}</main>
    </>
  );
}

const root = document.getElementById("root");
if (root) createRoot(root).render(<Page />);
