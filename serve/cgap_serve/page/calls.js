// Requests to the endpoint. Each gives its JSON, or a `detail` that says what went wrong.
const MOST_TRIES = 5;
let token = "";

// False for a token that no header can carry.
export function useToken(text) {
  const isPlain = /^[ -~]*$/.test(text);
  if (isPlain) token = text;
  return isPlain;
}

export async function call(path, options = {}) {
  try {
    for (let tries = 1; ; tries++) {
      const sent = token;
      const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
      const response = await fetch(path, { ...options, headers });
      if (response.status === 401 && sent !== token) continue;
      if (response.status !== 503 || tries >= MOST_TRIES) {
        return { ...(await response.json()), isLocked: response.status === 401 };
      }
      const seconds = tries * Number(response.headers.get("Retry-After") ?? 1);
      await new Promise((resume) => setTimeout(resume, 1000 * seconds));
    }
  } catch {
    return { detail: "the server did not answer" };
  }
}
