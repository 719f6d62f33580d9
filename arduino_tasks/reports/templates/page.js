const [words, onlyBad] = ["words", "only-bad"].map((id) => document.getElementById(id));
const rows = document.querySelectorAll("[data-name]");

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const name = row.dataset.name.toLowerCase();
    row.hidden = !wanted.every((word) => name.includes(word)) || (onlyBad.checked && !("bad" in row.dataset));
  }
}

for (const input of [words, onlyBad]) input.addEventListener("input", filter);
filter();
