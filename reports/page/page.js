// The page works without this script. It adds the filters, expands a link's target, and loads porcupine's view.
const form = document.querySelector("form");
const cases = /** @type {HTMLDetailsElement[]} */ ([...document.querySelectorAll(".case")]);

function applyFilters() {
  if (!form) return;
  const activeFilters = [...form.querySelectorAll("select")].filter((select) => select.value);
  for (const card of cases) {
    card.hidden = !activeFilters.every(({ name, value }) => {
      const actual = card.dataset[name] ?? "";
      return name === "kinds" ? actual.split(", ").includes(value) : actual === value;
    });
  }
  const count = form.querySelector("output");
  if (count) count.value = `${cases.filter((card) => !card.hidden).length} of ${cases.length} cases`;
}

/** @param {string} hash the fragment of a link, with its # */
function revealTarget(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.closest("[hidden]")) {
    form?.reset();
    applyFilters();
  }
  for (let details = target.closest("details"); details; details = details.parentElement?.closest("details") ?? null) details.open = true;
  target.scrollIntoView();
}

/** @param {Element} details holds one case's part of porcupine's page */
function showPorcupine(details) {
  if (details.querySelector("iframe")) return;
  const parts = [document.getElementById("porcupine"), details.querySelector("script")];
  const frame = document.createElement("iframe");
  frame.title = "Porcupine's view";
  // No sandbox: porcupine measures its labels as it loads, which a sandboxed frame is not laid out in time for.
  // The page contains no user text.
  frame.srcdoc = parts.map((part) => JSON.parse(part?.textContent ?? '""')).join("");
  details.append(frame);
}

form?.addEventListener("change", applyFilters);
document.addEventListener("click", ({ target }) => {
  const link = target instanceof Element && target.closest("a");
  if (link) revealTarget(link.hash);
});
for (const details of document.querySelectorAll(".porcupine")) details.addEventListener("toggle", () => showPorcupine(details));
addEventListener("hashchange", () => revealTarget(location.hash));
addEventListener("beforeprint", () => {
  for (const card of cases) card.open ||= card.dataset.verdict !== "pass";
});
applyFilters();
revealTarget(location.hash);
