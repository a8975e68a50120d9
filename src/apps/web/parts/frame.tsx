import type { ComponentChildren, VNode } from "preact";

const THEME_KEY = "pawl-theme";

/** A browser throws where it gives a page no storage, as in a sandboxed preview. */
function themeStore(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

export function restoreTheme(): void {
  const theme = themeStore()?.getItem(THEME_KEY);
  if (theme) document.documentElement.dataset.theme = theme;
}

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
  themeStore()?.setItem(THEME_KEY, dataset.theme);
}

/** The bar that stays on top of every page. */
export function Bar({ children }: { children: ComponentChildren }): VNode {
  return (
    <header class="bar">
      <strong class="brand">pawl</strong>
      {children}
      <button type="button" aria-label="Switch between light and dark" title="Light or dark" onClick={switchTheme}>
        ◐
      </button>
    </header>
  );
}

export function Section({ id, title, children }: { id: string; title: string; children: ComponentChildren }): VNode {
  return (
    <section id={id} aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="soft">{children}</p>;
}
