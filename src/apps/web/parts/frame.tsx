import type { ComponentChildren, VNode } from "preact";
import { useEffect, useRef } from "preact/hooks";

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = isDark ? "light" : "dark";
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

/** Whether every word of the query is somewhere in the texts. */
export function matches(query: string, ...texts: (string | undefined)[]): boolean {
  if (query === "") return true;
  const whole = texts.join(" ").toLowerCase();
  return query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => whole.includes(word));
}

export function Search({ query, onQuery }: { query: string; onQuery: (query: string) => void }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const onKey = (event: KeyboardEvent): void => {
      if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <input
      ref={input}
      type="search"
      aria-label="Search"
      placeholder="Search  ( / )"
      value={query}
      onInput={(event) => onQuery(event.currentTarget.value)}
    />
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
