// Names come from users, so they enter the page only as text.
const [data, filter, verdict, previous, next, place, list] =
  ["listing", "filter", "verdict", "previous", "next", "place", "photos"].map((id) => document.getElementById(id));
const { total, cameras, sections, fields, rows: packed } = JSON.parse(data.textContent);
const rows = packed.map((row) => Object.fromEntries(fields.map((field, at) => [field, row[at]])));
const PAGE = 50;
const number = (value) => value.toLocaleString("en");
const folderOf = (path) => path.slice(0, path.lastIndexOf("/") + 1);
const root = rows.reduce((shared, { path }) => {
  while (!path.startsWith(shared)) shared = folderOf(shared.slice(0, -1));
  return shared;
}, folderOf(rows[0]?.path ?? ""));
const fromRoot = (path) => (path.startsWith(root) ? path.slice(root.length) : path);
let start = 0;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}
const line = (text, className = "", label = "") => text && element("p", { className }, label + text);

// Rows come sorted by section, and then by picture.
function runs(some, field) {
  const starts = [...some.keys()].filter((at) => some[at][field] !== some[at - 1]?.[field]);
  return starts.map((first, at) => some.slice(first, starts[at + 1]));
}

function selection(text) {
  const wanted = text.toLowerCase();
  const has = (value) => value.toLowerCase().includes(wanted);
  const is = (value) => value.toLowerCase() === wanted;
  if (!wanted) return () => true;
  if (cameras.includes(text)) return (row) => row.camera === text;
  if (cameras.some(is)) return (row) => is(row.camera);
  if (rows.some((row) => is(row.group))) return (row) => is(row.group);
  // A reason also names the camera that a photo does not match.
  const searched = ["path", "sha256", "camera", "exif", ...(cameras.some(has) ? [] : ["reason"])];
  return (row) => searched.some((field) => has(row[field]));
}

function entry(row) {
  const folder = folderOf(row.path);
  const file = element("div", {},
    row.thumbnail && element("img", { src: row.thumbnail, alt: "" }),
    element("b", { className: "name" }, row.path.slice(folder.length)),
    line(fromRoot(folder), "path soft"),
    line(fromRoot(row.same_picture_as), "soft", "Same picture as "),
    line(row.exif, "soft", "EXIF "));
  const finding = element("div", {},
    element("b", { className: row.verdict }, row.headline),
    row.sheet && element("a", { href: row.sheet, className: "sheet screen-only" }, "Sheet"),
    line(row.score),
    line(row.transform),
    line(row.reason, "", row.camera ? "Note: " : "Reason: "),
    line(row.not_searched, "soft", "Not searched: "));
  return element("div", { className: "entry" }, file, finding, line(row.sha256, "hash path soft", "SHA-256 "));
}

function section(own, isUnfolded) {
  const [title, size] = sections[own[0].section];
  const shown = own.length < size ? `${number(own.length)} of ` : "";
  const count = element("span", { className: "soft" }, ` · ${shown}${number(size)} file${size > 1 ? "s" : ""}`);
  const pictures = runs(own, "picture").flatMap(([first, ...copies]) => [
    entry(first),
    copies.length && element("details", { className: "copies", open: isUnfolded },
      element("summary", {}, `${number(copies.length)} more of the same picture`), ...copies.map(entry)),
  ]);
  return element("section", {}, element("h3", {}, title, count), ...pictures);
}

function show(isPrinted = false) {
  const text = filter.value.trim();
  const found = rows.filter(selection(text)).filter((row) => !verdict.value || row.verdict === verdict.value);
  const terms = [text, verdict.value && verdict.selectedOptions[0].text].filter(Boolean);
  const shown = isPrinted ? found : found.slice(start, start + PAGE);
  const bySection = runs(shown, "section");
  list.replaceChildren(...bySection.map((own) => section(own, isPrinted || terms.length > 0)));
  for (const notice of document.querySelectorAll(".filtered")) {
    notice.hidden = !terms.length;
    notice.textContent = `The list of photos is filtered by “${terms.join("” and “")}”: ` +
      `${number(total - found.length)} of ${number(total)} files are left out.`;
  }
  const end = Math.min(start + PAGE, found.length);
  place.textContent = found.length ? `${start + 1} to ${end} of ${found.length}` : "no rows";
  previous.disabled = start === 0;
  next.disabled = end === found.length;
}

// The history keeps the view, as a browser would bring back the controls without their rows.
function turnTo(first) {
  start = first;
  history.replaceState([filter.value, verdict.value, start], "");
  show();
}

filter.oninput = verdict.onchange = () => turnTo(0);
previous.onclick = () => turnTo(start - PAGE);
next.onclick = () => turnTo(start + PAGE);
for (const link of document.querySelectorAll("[data-filter]")) {
  link.onclick = (event) => {
    event.preventDefault();
    [filter.value, verdict.value] = [link.dataset.filter, ""];
    turnTo(0);
    document.getElementById("list").scrollIntoView();
  };
}
window.onbeforeprint = () => show(true);
window.onafterprint = () => show();
document.getElementById("root").hidden = !root;
document.querySelector("#root .path").textContent = root;
[filter.value, verdict.value, start] = history.state ?? ["", "", 0];
show();
