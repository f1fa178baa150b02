// An element with data-key is pressed, or focused, by that key. Every page works without this file.
const isField = (element) => element.matches("input, textarea, select");
let isSent = false;

document.addEventListener("keydown", (event) => {
  if (event.metaKey || event.isComposing) return;
  if (isField(event.target)) {
    const ends = event.key === "Enter" && !event.shiftKey && event.target.closest(".judge");
    if (ends || event.key === "Escape") {
      event.preventDefault();
      event.target.blur();
    }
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
