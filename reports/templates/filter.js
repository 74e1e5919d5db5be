// The address holds the filter, as in #show=fails&paper=2&text=dose, so that a count can link to
// one, and so that Back, the menus and the page always agree.
const form = document.getElementById("filter");
const findings = document.getElementById("findings");
const shown = document.getElementById("shown");
const claims = [...findings.querySelectorAll("article")];
const { show, paper, text } = form.elements;

const plain = (words) => words.toLowerCase().replace(/[-_\s]+/g, " ");
const heading = (claim) => claim.parentElement.querySelector("h3").textContent;
const haystacks = new Map(claims.map((one) => [one, plain(`${heading(one)} ${one.textContent}`)]));

function filter() {
  const tags = [show.value, paper.value && `paper_${paper.value}`].filter(Boolean);
  const words = plain(text.value).split(" ").filter(Boolean);
  for (const claim of claims) {
    const own = claim.dataset.tags.split(" ");
    claim.hidden = !(
      tags.every((tag) => own.includes(tag)) &&
      words.every((word) => haystacks.get(claim).includes(word))
    );
  }
  for (const section of findings.querySelectorAll("section")) {
    section.hidden = !section.querySelector("article:not([hidden])");
  }
  const terms = [show, paper].filter((menu) => menu.value).map((menu) => menu.selectedOptions[0].text);
  if (words.length) terms.push(`“${text.value.trim()}”`);
  const count = claims.filter((claim) => !claim.hidden).length;
  shown.firstChild.textContent = `Showing ${count} of ${claims.length}: ${terms.join("; ")}.`;
  shown.hidden = !terms.length;
}

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const wasFiltered = !shown.hidden;
  for (const control of [show, paper, text]) control.value = wanted.get(control.name) ?? "";
  for (const menu of [show, paper]) menu.selectedIndex = Math.max(menu.selectedIndex, 0);
  filter();
  if (!shown.hidden) findings.scrollIntoView();
  else if (wasFiltered) document.querySelector(":target")?.scrollIntoView();
}

function followForm() {
  const chosen = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  // Only the first change makes a step in the history, so that Back leaves the filter at once.
  history[shown.hidden ? "pushState" : "replaceState"](null, "", `#${String(chosen) || "findings"}`);
  filter();
  findings.scrollIntoView();
}

for (const view of findings.querySelectorAll(".view")) view.remove();
form.hidden = false;
form.addEventListener("input", followForm);
form.addEventListener("change", (event) => event.target !== text && followForm());
form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("hashchange", followAddress);
window.addEventListener("pageshow", followAddress);
// A link to the address that is already showing fires no event.
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) followAddress();
});
