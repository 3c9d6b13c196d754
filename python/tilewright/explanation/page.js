// Choosing anything that belongs to a source line marks all that does, and brings it into view in the other panes.
function choose(event) {
  const chosen = event.target.closest("[data-line]");
  if (!chosen) return;
  const same = `[data-line="${chosen.dataset.line}"]`;
  for (const each of document.querySelectorAll(".chosen")) each.classList.remove("chosen");
  for (const each of document.querySelectorAll(same)) each.classList.add("chosen");
  for (const pane of document.querySelectorAll(".pane")) {
    const first = pane.querySelector(`:is(div, pre)${same}`);
    if (first && (!pane.contains(chosen) || chosen.matches("p")))
      pane.scrollTop += first.getBoundingClientRect().top - pane.getBoundingClientRect().top - pane.clientHeight / 3;
  }
}
document.addEventListener("click", choose);
document.addEventListener("keydown", (event) => event.key === "Enter" && choose(event));
