// An element with data-key is pressed, or focused, by that key. Every page works without this file.
const isField = (element) => element.matches("input, textarea, select");
let isSent = false;

document.addEventListener("keydown", (event) => {
  if (event.metaKey || event.isComposing) return;
  if (isField(event.target)) {
    // Only Esc leaves a field. After Enter people go on typing, and that would press P, F and S.
    if (event.key === "Escape") event.target.blur();
    return;
  }
  // A key that is held down must not pass case after case.
  if (event.ctrlKey || event.altKey || event.repeat || isSent) return;
  const target = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
  if (!target) return;
  event.preventDefault();
  if (isField(target)) target.focus();
  else target.click();
});

document.addEventListener("click", (event) => {
  const mode = event.target.closest("[data-mode]");
  const field = document.querySelector("[name=failure_mode]");
  if (!mode || !field) return;
  field.value = mode.dataset.mode;
  field.scrollIntoView({ block: "nearest" });
});

document.addEventListener("submit", () => (isSent = true));
window.addEventListener("pageshow", () => (isSent = false));
