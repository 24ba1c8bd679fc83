// The script of every page. It handles forms, dialogs and filters, and loads the other parts.

import { refresh, release } from "./live.js";
import "./scrolling.js";
import "./steady.js";
import "./toast.js";
import "./moving.js";
import "./selection.js";
import "./picker.js";
import "./keys.js";

document.addEventListener("hermit:done", ({ target: form }) => {
  if (form.elements.do.value === "card.edit") keepAsDrawn(form);
  form.reset();
  // The note beside an option has been sent with it.
  if (form.hasAttribute("hx-include")) document.querySelector(form.getAttribute("hx-include")).form.reset();
  form.closest("dialog")?.close();
  form.closest("details")?.removeAttribute("open");
});

// Keep the old values from showing again while the new page loads.
function keepAsDrawn(form) {
  for (const field of form.querySelectorAll("input, textarea")) field.defaultValue = field.value;
}

document.addEventListener("hermit:refused", ({ target: form, detail }) => {
  form.wasToldOfChange = detail.stale;
});

// What was typed while a form is on its way would be erased when it is done.
function lockText(form, isLocked) {
  for (const field of form.querySelectorAll("input, textarea")) field.readOnly = isLocked;
}

// Show the warning in the form, since the next update removes the banner.
function showDoubt(form) {
  const doubt = document.getElementById("doubt").content.cloneNode(true);
  form.querySelector(".refusal").replaceChildren(doubt);
}

document.addEventListener("htmx:beforeSend", ({ detail }) => {
  if (detail.requestConfig.verb === "post") lockText(detail.requestConfig.elt, true);
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  if (detail.requestConfig.verb !== "post") return;
  lockText(detail.requestConfig.elt, false);
  if (!detail.successful) showDoubt(detail.requestConfig.elt);
  detail.requestConfig.elt.querySelector(".refusal:not(:empty)")?.scrollIntoView({ block: "nearest" });
  release(detail.requestConfig.elt);
  refresh();
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.opens) document.getElementById(button.dataset.opens).showModal();
  if (button.matches("[data-closes]")) button.closest("dialog").close();
  if (button.matches(".refusal button")) {
    button.closest(".refusal").replaceChildren();
    refresh();
  }
});

// Ctrl+Enter sends any text. In the chat so does Enter, except on a phone, which has no Shift+Enter.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.isComposing || !event.target.matches("textarea")) return;
  const isMessage = event.target.closest("#composer") && !event.shiftKey && matchMedia("(pointer: fine)").matches;
  if (!(event.ctrlKey || event.metaKey || isMessage)) return;
  event.preventDefault();
  event.target.form.requestSubmit();
});

// A filter becomes the page's address, so that an update, a reload and a bookmark all keep it.
function filter(event) {
  const form = event.target.closest("form.filters");
  if (!form) return;
  if (event.type === "submit") event.preventDefault();
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
  refresh();
}
document.addEventListener("input", filter);
document.addEventListener("submit", filter);

// On a phone the bar of pages is wider than the screen.
const pages = document.querySelector(".top nav");
pages.scrollLeft = (pages.querySelector("[aria-current]")?.offsetLeft ?? 0) - pages.clientWidth / 2;
