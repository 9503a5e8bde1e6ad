// A click on a heading sorts its table, by each cell's data-value if it has one.
if (!window.mongeSorts) {
  window.mongeSorts = true;
  document.addEventListener("click", (event) => {
    const heading = event.target.closest(".monge th:has(button)");
    if (!heading) return;
    const numeric = heading.classList.contains("number");
    const order = heading.getAttribute("aria-sort");
    const descending = order ? order === "ascending" : numeric;
    for (const each of heading.parentElement.children) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
    const compare = (a, b) => {
      const [x, y] = [a, b].map((row) => row.cells[heading.cellIndex]);
      if (!(x.dataset.value && y.dataset.value)) return x.textContent.localeCompare(y.textContent, undefined, { numeric: true });
      const [u, v] = [x, y].map((cell) => (cell.dataset.value === "inf" ? Infinity : Number(cell.dataset.value)));
      return (u > v) - (u < v);
    };
    const body = heading.closest("table").tBodies[0];
    body.append(...[...body.rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
  });
}
