const rows = JSON.parse(document.getElementById("rows").textContent);
const [filter, verdict, previous, next, place, body] =
  ["filter", "verdict", "previous", "next", "place", "photos"].map((id) => document.getElementById(id));
const PAGE = 50;
const CLASSES = ["path", "", "", "n", "n", "", ""];
let start = 0;

function show(count = PAGE) {
  const wanted = filter.value.toLowerCase();
  const found = rows.filter((row) =>
    (!verdict.value || row[1] === verdict.value) && row.join(" ").toLowerCase().includes(wanted));
  body.replaceChildren();
  for (const row of found.slice(start, start + count)) {
    const line = body.insertRow();
    row.forEach((value, column) => {
      const cell = line.insertCell();
      cell.textContent = column === 3 && value !== null ? value.toFixed(1) : value;
      cell.className = column === 1 ? value : CLASSES[column];
    });
  }
  const end = Math.min(start + count, found.length);
  place.textContent = found.length ? `${start + 1} to ${end} of ${found.length}` : "no rows";
  previous.disabled = start === 0;
  next.disabled = end === found.length;
}

filter.oninput = verdict.onchange = () => { start = 0; show(); };
previous.onclick = () => { start -= PAGE; show(); };
next.onclick = () => { start += PAGE; show(); };
window.onbeforeprint = () => { start = 0; show(rows.length); };
window.onafterprint = () => show();
show();
