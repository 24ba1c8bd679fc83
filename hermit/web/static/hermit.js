// Forms, dialogs, filters and dragging.

import { hold, refresh, release } from "./live.js";

const toast = document.getElementById("toast");
const mover = document.getElementById("mover");
let toastTimer = null;
let moving = null; // the form of the card that the dialog is open for

document.addEventListener("hermit:done", ({ target: form, detail }) => {
  if (form.elements.do.value === "card.edit") keepAsDrawn(form);
  form.reset();
  form.closest("dialog")?.close();
  form.closest("details")?.removeAttribute("open");
  toast.textContent = detail.said;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), 4000);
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
  release(detail.requestConfig.elt);
  refresh();
});

function move(form, status) {
  hold(form);
  form.elements.status.value = status;
  form.requestSubmit();
}

function askWhereTo(button) {
  moving = document.getElementById(button.dataset.move);
  hold(mover);
  mover.querySelector("p").textContent = button.dataset.title;
  for (const target of mover.querySelectorAll("[data-status]")) {
    target.hidden = target.dataset.status === button.dataset.from;
  }
  mover.showModal();
}

mover.addEventListener("close", () => release(mover));

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (!button) return;
  if (button.dataset.opens) document.getElementById(button.dataset.opens).showModal();
  if (button.dataset.move) askWhereTo(button);
  if (button.dataset.status) move(moving, button.dataset.status);
  if (button.matches("[data-closes], [data-status]")) button.closest("dialog").close();
  if (button.matches(".refusal button")) {
    button.closest(".refusal").replaceChildren();
    refresh();
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form.requestSubmit();
  }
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

function allowDragging() {
  for (const list of document.querySelectorAll(".cards")) {
    if (Sortable.get(list)) continue;
    Sortable.create(list, {
      group: "cards",
      sort: false, // the order is that of priority
      filter: "button, .refusal",
      preventOnFilter: false,
      forceFallback: true,
      fallbackOnBody: true,
      fallbackTolerance: 4,
      delay: 250,
      delayOnTouchOnly: true,
      onChoose: () => hold(Sortable),
      // The drop is reported just after this.
      onUnchoose: () => setTimeout(() => release(Sortable)),
      onAdd: ({ item, to }) => move(item.querySelector("form"), to.dataset.folder),
    });
  }
}
document.addEventListener("htmx:afterSwap", allowDragging);
allowDragging();

// On a phone the bar of pages is wider than the screen.
const pages = document.querySelector(".top nav");
pages.scrollLeft = (pages.querySelector("[aria-current]")?.offsetLeft ?? 0) - pages.clientWidth / 2;
