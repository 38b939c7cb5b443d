import { call, useToken } from "./calls.js";
import { card, html } from "./cards.js";
import { chosen, dropped, failed, saveCsv } from "./files.js";

const byId = (id) => document.getElementById(id);
const SECONDS_BETWEEN_LOOKS = 3;

// Each has its `place` on the page, and once it was sent its `answers`.
const files = [];
let queue = Promise.resolve();
const answers = () => files.flatMap((file) => file.answers ?? []);

function sumUp() {
  const done = files.filter((file) => file.answers && !file.isLocked).length;
  byId("progress").textContent = `${done} of ${files.length} done.`;
  const kinds = Map.groupBy(answers(), ({ words, unknown_group }) => {
    const headline = words?.headline ?? "Not checked";
    return unknown_group ? `${headline}, group ${unknown_group}` : headline;
  });
  const lines = [...kinds].sort(([, a], [, b]) => b.length - a.length);
  byId("counts").replaceChildren(
    ...lines.map(([kind, { length }]) => html("li", {}, html("b", {}, length), ` ${kind}`)),
  );
  byId("summary").hidden = !lines.length;
}

async function ask({ path, read, detail }) {
  if (detail) return { detail };
  let body;
  try {
    body = await read();
    await body.slice(0, 1).arrayBuffer();
  } catch {
    return { detail: "the browser could not read this file" };
  }
  return call(`v1/identify/contents?${new URLSearchParams({ name: path })}`, { method: "POST", body });
}

function send(file) {
  Object.assign(file, { answers: null, isLocked: false });
  queue = queue.then(async () => {
    const { results, detail, isLocked } = await ask(file);
    if (isLocked) byId("unlock").hidden = false;
    const cause = isLocked ? `${detail}; it is sent again once the token is accepted` : detail;
    Object.assign(file, { answers: results ?? [failed(file.path, cause)], isLocked });
    file.place.replaceChildren(...file.answers.map(card));
    sumUp();
  });
}

function identify(added) {
  const batch = html("div", {});
  byId("answers").prepend(batch);
  for (const file of added) {
    file.place = batch.appendChild(html("div", {}));
    files.push(file);
    send(file);
  }
  if (added.length) sumUp();
}

function say(id, text) {
  // Rewriting the same text would drop the reader's selection.
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

async function showCase() {
  const answer = await call("v1/cameras");
  if (answer.isLocked) byId("unlock").hidden = false;
  if (!answer.cameras) {
    say("case", `The case cannot be shown: ${answer.detail}.`);
    return answer;
  }
  const names = (searched) =>
    answer.cameras.filter((c) => c.searched === searched).map((c) => c.camera).join(", ");
  const title = `Case ${answer.case_number || answer.case}`;
  const escaped = [...title].map((letter) => `\\${letter.codePointAt(0).toString(16)} `).join("");
  document.documentElement.style.setProperty("--running-head", `"${escaped}"`);
  say("case", `${title}. Known cameras: ${names(true) || "none"}.`);
  say("skipped", names(false) && `Not searched, for want of a usable reference: ${names(false)}.`);
  return answer;
}

async function followCase() {
  if (byId("unlock").hidden) await showCase();
  setTimeout(followCase, 1000 * SECONDS_BETWEEN_LOOKS);
}

async function unlock(token) {
  if (!useToken(token)) {
    return "A token has only plain ASCII characters. Look for curly quotes or accents in it.";
  }
  const { cameras, isLocked, detail } = await showCase();
  if (!cameras) return isLocked ? "This token is wrong." : `It could not be checked: ${detail}.`;
  files.filter((file) => file.isLocked).forEach(send);
  return "";
}

byId("photos").addEventListener("change", ({ target }) => {
  identify([...target.files].map(chosen));
  target.value = "";
});
byId("save").addEventListener("click", () => saveCsv(answers()));
byId("unlock").addEventListener("submit", async (event) => {
  event.preventDefault();
  const refusal = await unlock(byId("token").value.trim());
  say("refusal", refusal);
  byId("unlock").hidden = !refusal;
  byId(refusal ? "token" : "photos").focus();
});
for (const kind of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(kind, async (event) => {
    event.preventDefault();
    byId("drop").classList.toggle("over", kind === "dragover");
    if (kind === "drop") identify(await dropped(event.dataTransfer));
  });
}
followCase();
