// The Flows page: keeps a preview for as long as it is true, and goes on to a run that has started.

import "./live.js";
import { showOnNextPage } from "./toast.js";

const callbacks = Idiomorph.defaults.callbacks;
const { beforeNodeMorphed } = callbacks;
callbacks.beforeNodeMorphed = (node, fresh) =>
  node.matches?.(".preview") ? node.dataset.stamp !== fresh.dataset.stamp : beforeNodeMorphed(node, fresh);

// A preview is of the values that it was asked with.
function clearPreview({ target }) {
  target.closest("#flows form")?.querySelector(".preview").replaceChildren();
}
document.addEventListener("input", clearPreview);
document.addEventListener("hermit:refused", clearPreview);

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.matches(".preview")) target.closest("form").querySelector(".refusal").replaceChildren();
});

document.addEventListener("hermit:done", ({ target: form, detail }) => {
  if (!detail.leads_to) return;
  showOnNextPage(detail.said, detail.undo);
  form.inert = true;
  location.assign(detail.leads_to);
});

// Back may bring the page again as it was left.
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
