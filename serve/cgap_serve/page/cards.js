// One answer as a card. Names come from users, so they enter the page only as text.
const number = (value) =>
  value.toLocaleString("en", { maximumFractionDigits: 1, signDisplay: "negative" });
const MARKS = {
  "#": ["carries", "carries the fingerprint"],
  ".": ["lacks", "lacks it"],
  "?": ["undecided", "cannot tell"],
};
const NOT_CHECKED = { headline: "Not checked", claim: "The server gave no verdict." };

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function plot({ candidates, threshold, camera, verdict, words }) {
  const [top, row] = [22, 42];
  const height = top + row * candidates.length;
  const most = Math.max(10 * threshold, ...candidates.map(({ pce }) => pce));
  const x = (pce) => `${0.4 + (99 * Math.log1p(Math.max(pce, 0))) / Math.log1p(most)}%`;
  const label = ({ camera, pce }, place) => `${place ? camera : words.against}: ${number(pce)}`;
  const bars = candidates.flatMap((candidate, place) => {
    const y = top + row * place;
    const isMeant = camera ? candidate.camera === camera : candidate.pce >= threshold;
    const kind = isMeant ? verdict : "no_match";
    return [
      svg("text", { x: 0, y: y + 14, class: "name" }, label(candidate, place)),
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
    "Scores of the likeliest cameras (peak-to-correlation energy, PCE; logarithmic scale). " +
    "A match must pass the dashed line, and further checks.";
  return html("figure", {}, drawing, html("figcaption", { class: "soft" }, caption));
}

function supportMap({ support_map, width, height }) {
  const rows = support_map.split("/");
  const cells = rows.flatMap((row, y) =>
    [...row].map((mark, x) => svg("rect", { x, y, width: 1, height: 1, class: MARKS[mark][0] })),
  );
  const scale = 200 / Math.max(width, height);
  const frame = {
    width: scale * width,
    height: scale * height,
    viewBox: `0 0 ${rows[0].length} ${rows.length}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Support map",
  };
  const legend = html(
    "ul",
    { class: "legend" },
    ...Object.values(MARKS).map(([kind, text]) => html("li", {}, html("i", { class: kind }), text)),
    html("li", { class: "soft" }, "The photo as stored, before any turn that a viewer applies."),
  );
  return html("div", { class: "support" }, svg("svg", frame, ...cells), legend);
}

function versions({ case: name, case_number, case_version, model_version }) {
  const model = model_version ? `model ${model_version}` : "no trained model";
  return `Case ${case_number || name}, version ${case_version}, ${model}`;
}

export function card(answer) {
  const { verdict = "failed", words = NOT_CHECKED, camera } = answer;
  const isScored = words.scored;
  const reason = words.reason || answer.detail;
  const line = (value, text, kind = "") => value && html("p", { class: kind }, text);
  const alone = camera && isScored && words.references_alone;
  const parts = [
    html("h2", { class: verdict }, words.headline),
    html("p", { class: "path name" }, answer.path),
    line(answer.sha256, `SHA-256 ${answer.sha256}`, "path soft"),
    html("p", {}, words.claim, words.strength ? ` The result is ${words.strength}.` : ""),
    line(words.transform, `Found as: ${words.transform}.`),
    line(answer.unknown_group, `It belongs to group ${answer.unknown_group}, an unknown camera.`),
    line(reason, `${camera ? "Note" : "Reason"}: ${reason}.`),
    line(answer.disagreement, `However: ${answer.disagreement}.`, "notice"),
    line(!camera && answer.not_searched, `Not searched: ${answer.not_searched}.`, "soft"),
    isScored && plot(answer),
    line(alone, `Against the reference photos alone: ${alone}.`, "soft"),
    answer.support_map && supportMap(answer),
    answer.case && html("small", { class: "soft" }, versions(answer)),
  ];
  return html("article", {}, ...parts.filter(Boolean));
}
