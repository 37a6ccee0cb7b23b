// The grid is one stop for Tab, and the arrow keys move within it.

const CELL = "#grid tbody input";
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
let current = null;

export function markTabStop() {
  const cells = [...document.querySelectorAll(CELL)];
  const stop = cells.includes(current) ? current : cells[0];
  for (const cell of cells) cell.tabIndex = cell === stop ? 0 : -1;
}

addEventListener("focusin", ({ target }) => {
  if (!target.matches?.(CELL)) return;
  current = target;
  markTabStop();
});

addEventListener("keydown", (event) => {
  if (!(event.key in MOVES && event.target.matches(CELL)) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const [down, right] = MOVES[event.key];
  let cell = event.target.closest("td");
  const rows = cell.closest("tbody").rows;
  do {
    cell = rows[cell.parentElement.sectionRowIndex + down]?.cells[cell.cellIndex + right];
  } while (cell && !cell.querySelector("input"));
  cell?.querySelector("input").focus();
});
