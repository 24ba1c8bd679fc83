// The keyboard's shortcuts. Each only moves the focus or opens something, and none submits a form.

const NEEDS = ".need:not(.gone)";
let placeBeforeUpdate = -1;

const allNeeds = () => [...document.querySelectorAll(NEEDS)];
const focusedNeed = () => document.activeElement.closest(".need");
// A page that shows just one need, such as a card's, has no other that could be meant.
const currentNeed = () => focusedNeed() ?? (allNeeds().length === 1 ? allNeeds()[0] : null);

function focusNeed(need) {
  need?.focus({ preventScroll: true });
  need?.scrollIntoView({ block: need.offsetHeight > innerHeight * 0.7 ? "start" : "nearest" });
}

// The link to another page says how many of its needs have been gone through on this one.
const placeOn = (link, by) => (by > 0 ? link.dataset.moreNeeds || 0 : -1);

function step(by) {
  const needs = allNeeds();
  const next = focusedNeed() ? needs[needs.indexOf(focusedNeed()) + by] : needs[0];
  const otherPage = document.querySelector(by > 0 ? "[data-more-needs]" : "[data-earlier-needs]");
  if (next) focusNeed(next);
  else if (otherPage) location.assign(`${otherPage.href}#need=${placeOn(otherPage, by)}`);
  else if (!document.getElementById("needs") && by > 0) location.assign("./needs#need=0");
}

function focusAnswer() {
  const field = currentNeed()?.querySelector(".answers textarea");
  field?.closest("details")?.setAttribute("open", "");
  field?.focus();
}

function focusNextButton() {
  const all = currentNeed()?.querySelectorAll(".answers :is(button, .button)") ?? [];
  const buttons = [...all].filter((button) => !button.matches("details:not([open]) form *"));
  buttons[(buttons.indexOf(document.activeElement) + 1) % buttons.length]?.focus();
}

function openNeed() {
  const link = currentNeed()?.querySelector("h3 a");
  if (link) location.assign(link.href);
}

const SHORTCUTS = {
  j: () => step(1),
  k: () => step(-1),
  o: openNeed,
  r: focusAnswer,
  a: focusNextButton,
  u: () => document.getElementById("undo").focus(),
  n: () => location.assign("./needs#need=0"),
  b: () => location.assign("./"),
  c: () => document.getElementById("adder").showModal(),
  "/": () => document.querySelector("input[type=search]")?.focus(),
  "?": () => document.getElementById("keys").showModal(),
};

// It listens on the window, so that a page's own script can take a key first.
window.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
  if (hasModifier || event.defaultPrevented || event.isComposing) return;
  if (document.querySelector("dialog[open]")) return;
  if (key === "Escape") return focusedNeed() ? focusedNeed().focus() : target.blur();
  if (target.matches("input:not([type=checkbox]), textarea, select")) return;
  const shortcut = key === "Enter" && target.matches(".need") ? openNeed : SHORTCUTS[key];
  if (!shortcut) return;
  event.preventDefault();
  shortcut();
});

// When the focused need is answered, the focus goes to the next one, and never to its buttons.
document.addEventListener("htmx:beforeSwap", () => {
  placeBeforeUpdate = allNeeds().indexOf(focusedNeed());
});
document.addEventListener("htmx:afterSettle", () => {
  if (placeBeforeUpdate < 0 || document.activeElement !== document.body) return;
  (allNeeds()[placeBeforeUpdate] ?? allNeeds().at(-1))?.focus({ preventScroll: true });
});

function focusByAddress() {
  const place = location.hash.match(/^#need=(-?\d+)$/)?.[1];
  if (place === undefined) return;
  history.replaceState(null, "", location.pathname + location.search);
  focusNeed(allNeeds().at(place) ?? allNeeds().at(-1));
}
window.addEventListener("hashchange", focusByAddress);
focusByAddress();
