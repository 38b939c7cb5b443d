// Files into the page, and out of it. One that is to be sent is { path, read }.
const NOT_COLUMNS = ["candidates", "words"];

export const chosen = (file) => ({ path: file.webkitRelativePath || file.name, read: () => file });
export const failed = (path, detail) => ({ path, detail });

async function walk(entry) {
  const path = entry.fullPath.slice(1);
  if (entry.isFile) return [{ path, read: () => new Promise(entry.file.bind(entry)) }];
  const [reader, found] = [entry.createReader(), []];
  try {
    // A reader gives a long folder in parts.
    for (let part; (part = await new Promise(reader.readEntries.bind(reader))).length; ) {
      for (const inner of part) found.push(await walk(inner));
    }
  } catch {
    found.push(failed(path, "the browser could not read this folder"));
  }
  const files = found.flat().sort((a, b) => a.path.localeCompare(b.path));
  return files.length ? files : [failed(path, "the folder is empty")];
}

export async function dropped({ items }) {
  const files = [...items].filter((item) => item.kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? walk(entry) : chosen(item.getAsFile());
  });
  return (await Promise.all(files)).flat();
}

// A leading apostrophe keeps a spreadsheet from running a name as a formula.
function cell(value) {
  if (typeof value !== "string") return value ?? "";
  return `"${value.replace(/^[=+\-@\t\r]/, "'$&").replaceAll('"', '""')}"`;
}

export function saveCsv(answers) {
  const rows = answers.map(({ detail, ...answer }) =>
    answer.verdict
      ? { ...answer, strength: answer.words.strength }
      : { path: answer.path, verdict: "not_checked", reason: detail },
  );
  const columns = [...new Set(rows.flatMap(Object.keys))].filter((c) => !NOT_COLUMNS.includes(c));
  const lines = [columns, ...rows.map((row) => columns.map((column) => cell(row[column])))];
  // Without the byte order mark, Excel misreads every name that is not ASCII.
  const text = `\ufeff${lines.join("\r\n")}\r\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "cgap-answers.csv" }).click();
}
