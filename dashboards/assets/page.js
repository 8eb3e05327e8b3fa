// Conveniences only: every page works without them.
"use strict";

const root = document.documentElement;
root.classList.add("has-script");
if (localStorage.theme) root.dataset.theme = localStorage.theme;

addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.id === "theme") {
    const current = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    localStorage.theme = root.dataset.theme = current === "dark" ? "light" : "dark";
  } else if (button?.matches("[data-back]")) {
    history.back();
  } else if (button?.matches("[data-copy]")) {
    // The clipboard is there only on HTTPS and localhost; elsewhere the text is left selected.
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code);
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), 1500);
  }
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    [...document.querySelectorAll("input[type=search]")].at(-1).focus();
  } else if (event.key === "j" || event.key === "k") {
    const links = [...document.querySelectorAll("a.bug")];
    links[links.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)]?.focus();
  }
});

// Pointing at an id lights up its definition and all its uses.
addEventListener("pointerover", ({ target }) => {
  const ids = target.closest(".card")?.querySelectorAll(".assembly .id") ?? [];
  const name = target.matches(".id") ? target.textContent : null;
  for (const id of ids) id.classList.toggle("same", id.textContent === name);
});
