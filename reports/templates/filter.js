const form = document.getElementById("filter");
const claims = [...document.querySelectorAll("#findings article")];

function filter() {
  const { verdict, paper, text, shown } = form.elements;
  const words = text.value.toLowerCase().split(/\s+/);
  for (const claim of claims) {
    const said = claim.querySelectorAll("h4, h4 + p, :scope > .scroll .figures td");
    const haystack = [...said].map((part) => part.textContent).join(" ").toLowerCase();
    claim.hidden = !(
      ["", ...claim.dataset.verdict.split(" ")].includes(verdict.value) &&
      ["", claim.dataset.paper].includes(paper.value) &&
      words.every((word) => haystack.includes(word))
    );
  }
  for (const section of document.querySelectorAll("#findings section")) {
    section.hidden = !section.querySelector("article:not([hidden])");
  }
  shown.value = `${claims.filter((claim) => !claim.hidden).length} of ${claims.length}`;
}

// A link to a claim must not lead to one that the filter hides.
function reveal() {
  const target = document.getElementById(decodeURIComponent(location.hash.slice(1)));
  if (target?.closest("[hidden]")) {
    form.reset();
    filter();
    target.scrollIntoView();
  }
}

form.hidden = false;
form.addEventListener("input", filter);
form.addEventListener("change", filter);
form.addEventListener("submit", (event) => event.preventDefault());
window.addEventListener("hashchange", reveal);
filter();
