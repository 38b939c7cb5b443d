// Names come from users, so they enter the page only as text.
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
const MOST_TRIES = 5;

const WORDING = {
  match: (answer) => [
    `Match: ${answer.camera}`,
    `This photo carries the sensor pattern of the camera “${answer.camera}”.`,
  ],
  no_match: () => [
    "No match",
    "No known camera's sensor pattern was found in this photo. It may come from another " +
      "camera, or editing may have wiped the pattern out.",
  ],
  inconclusive: () => [
    "Inconclusive",
    "There are signs of a known camera, but they are not clear enough to call a match.",
  ],
  not_assessable: () => ["Cannot be assessed", "This picture holds too little to judge it by."],
  unreadable: () => ["Unreadable", "This file could not be read as a photo."],
  failed: () => ["Not checked", "The server gave no verdict."],
};

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

async function call(path, options = {}) {
  const token = byId("token").value.trim();
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  try {
    for (let tries = 1; ; tries++) {
      const response = await fetch(path, { ...options, headers });
      if (response.status === 401) byId("unlock").hidden = false;
      if (response.status !== 503 || tries === MOST_TRIES) return await response.json();
      const seconds = tries * Number(response.headers.get("Retry-After") ?? 1);
      await new Promise((resume) => setTimeout(resume, 1000 * seconds));
    }
  } catch {
    return { detail: "the file could not be sent, or the server did not answer" };
  }
}

function plot({ candidates, threshold, camera, verdict }) {
  const [top, row] = [22, 42];
  const height = top + row * candidates.length;
  const most = Math.max(10 * threshold, ...candidates.map(({ pce }) => pce));
  const x = (pce) => `${0.4 + (99 * Math.log1p(Math.max(pce, 0))) / Math.log1p(most)}%`;
  const label = ({ camera, pce }) => `${camera}: ${number(pce)}`;
  const bars = candidates.flatMap((candidate, place) => {
    const y = top + row * place;
    const isMeant = camera ? candidate.camera === camera : candidate.pce >= threshold;
    const kind = isMeant ? verdict : "no_match";
    return [
      svg("text", { x: 0, y: y + 14, class: "name" }, label(candidate)),
      svg("rect", { x: 0, y: y + 20, width: x(candidate.pce), height: 14, class: kind }),
    ];
  });
  const [at, needed] = [x(threshold), `threshold ${number(threshold)}`];
  const described = `Scores: ${candidates.map(label).join("; ")}; ${needed}`;
  const drawing = svg(
    "svg",
    { width: "100%", height, role: "img", "aria-label": described },
    ...bars,
    svg("line", { x1: at, x2: at, y1: top - 4, y2: height, class: "threshold" }),
    svg("text", { x: at, y: 12, "text-anchor": "middle" }, needed),
  );
  const caption =
    "Scores of the likeliest cameras (PCE, logarithmic scale). A match must pass the dashed " +
    "line, and further checks.";
  return html("figure", {}, drawing, html("figcaption", { class: "soft" }, caption));
}

function againstReferences({ pce_references }) {
  return `Against the reference photos alone, its score is ${number(pce_references)}.`;
}

function versions({ case: name, case_version, model_version }) {
  const model = model_version ? `model ${model_version}` : "no trained model";
  return `Case ${name}, version ${case_version}, ${model}`;
}

function card(name, answer) {
  const verdict = answer.verdict ?? "failed";
  const [title, sentence] = WORDING[verdict](answer);
  const reason = answer.reason || answer.detail;
  const parts = [
    html("h2", { class: verdict }, title),
    html("p", { class: "path" }, name),
    html("p", {}, sentence),
    reason && html("p", {}, `${verdict === "match" ? "Note" : "Reason"}: ${reason}.`),
    answer.disagreement && html("p", { class: "notice" }, `However: ${answer.disagreement}.`),
    answer.candidates?.length && plot(answer),
    answer.camera && html("p", { class: "soft" }, againstReferences(answer)),
    answer.case && html("small", { class: "soft" }, versions(answer)),
  ];
  return html("article", {}, ...parts.filter(Boolean));
}

let queue = Promise.resolve();
let [sent, answered] = [0, 0];

function identify(files) {
  const report = () => (byId("progress").textContent = `${answered} of ${sent} done.`);
  const group = html("div", {});
  byId("answers").prepend(group);
  for (const file of files) {
    sent++;
    queue = queue.then(async () => {
      group.append(card(file.name, await call("v1/identify", { method: "POST", body: file })));
      answered++;
      report();
    });
  }
  report();
}

async function showCase() {
  const answer = await call("v1/cameras");
  if (!answer.cameras) {
    byId("case").textContent = `The case cannot be shown: ${answer.detail}.`;
    return false;
  }
  const names = answer.cameras.filter((c) => c.searched).map((c) => c.camera);
  byId("case").textContent = `Case ${answer.case}. Known cameras: ${names.join(", ") || "none"}.`;
  return true;
}

byId("photos").addEventListener("change", ({ target }) => {
  identify([...target.files]);
  target.value = "";
});
byId("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  byId("unlock").hidden = await showCase();
  byId(byId("unlock").hidden ? "photos" : "token").focus();
});
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") identify([...event.dataTransfer.files]);
  });
}
showCase();
