import { type ReactNode, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { AppPage } from "./app.tsx";
import { AppListPage } from "./apps.tsx";
import { toAppPath, toHref, useRoute } from "./route.ts";
import { ErrorBoundary } from "./widgets.tsx";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/lists.css";
import "./styles/graph.css";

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

function Page(): ReactNode {
  const route = useRoute();
  const { target } = route;
  const place = target ? toAppPath(target) : "";
  useEffect(() => {
    document.title = `${place.split("/").at(-1) || "Apps"} · Fairlead`;
    scrollTo(0, 0);
  }, [place]);
  return (
    <>
      <nav className="top" aria-label="Fairlead">
        <a className="brand" href={toHref({})}>
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <circle cx="12" cy="12" r="6" />
            <path d="M2 18.5 22 5.5" />
          </svg>
          Fairlead
        </a>
        {target && <a href={toHref({})}>All apps</a>}
        <ThemeChoice />
      </nav>
      <main>
        <ErrorBoundary key={place}>
          {target ? <AppPage target={target} route={route} /> : <AppListPage route={route} />}
        </ErrorBoundary>
      </main>
    </>
  );
}

const root = document.getElementById("root");
if (root) createRoot(root).render(<Page />);
