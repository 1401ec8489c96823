// Live updates, the loading state and keys. Every page works without it.
"use strict";
const REFRESH_MS = 2000;
const main = () => document.querySelector("main");
const say = (text) => { document.getElementById("state").textContent = text; };
const controls = () => [...main().querySelectorAll("a, button, input, select, summary, [data-item]")];
const typing = () => document.activeElement.matches("input, select");
let shown = main().innerHTML;

// Replaces the page's content with that of `url`, and keeps the focus and what was unfolded.
async function load(url, mayReplace = () => true) {
  const reply = await fetch(url);
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  const content = fresh.querySelector("main");
  if (!reply.ok || !content) throw new Error(content?.querySelector("h1")?.textContent ?? `HTTP ${reply.status}`);
  if (content.innerHTML === shown || !mayReplace()) return;
  shown = content.innerHTML;
  const focused = controls().indexOf(document.activeElement);
  for (const each of main().querySelectorAll("details[id]")) fresh.getElementById(each.id)?.toggleAttribute("open", each.open);
  main().replaceWith(content);
  document.title = fresh.title;
  controls()[focused]?.focus({ preventScroll: true });
}

function failed(error, advice) {
  say(`${error instanceof TypeError ? "The dashboard does not answer" : error.message}. ${advice}`);
}

function undisturbed() {
  const reading = !getSelection().isCollapsed || document.activeElement.matches("select");
  return !document.hidden && !reading && !main().dataset.edited;
}

async function follow() {
  while (main().dataset.refresh) {
    await new Promise((done) => setTimeout(done, REFRESH_MS * main().dataset.refresh));
    if (!undisturbed()) {
      if (main().dataset.edited) say("Live updates are paused until you send the form, or reload.");
      continue;
    }
    await load(location.href, undisturbed).then(() => say(""), (error) => failed(error, "This page may be out of date. Trying again…"));
  }
}

// A part that reads every row of a run comes after the rest of the page.
const slow = document.querySelector("a[data-load]");
if (slow) {
  const box = slow.parentElement;
  box.setAttribute("aria-busy", "true");
  load(slow.href).catch((error) => {
    box.removeAttribute("aria-busy");
    failed(error, "Reload to try again.");
  });
} else {
  follow();
}

addEventListener("input", () => { main().dataset.edited = "yes"; });
addEventListener("beforeunload", () => document.body.classList.add("leaving"));
addEventListener("pageshow", () => document.body.classList.remove("leaving"));

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && typing()) document.activeElement.blur();
  if (typing() || event.ctrlKey || event.metaKey || event.altKey) return;
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.indexOf(document.activeElement.closest("[data-item]"));
  const action = {
    "/": () => document.querySelector("input[type=search]")?.focus(),
    j: () => items[at + 1]?.focus(),
    k: () => items[at - 1]?.focus(),
    n: () => document.querySelector("a[rel=next]")?.click(),
    p: () => document.querySelector("a[rel=prev]")?.click(),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
