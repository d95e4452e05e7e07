/** The server answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Asks the server that sent this page. Paths are relative, so a proxy may mount it anywhere.
 * @param {string} path
 * @param {RequestInit} [init]
 * @returns {Promise<any>} the answer's JSON, if it has any
 * @throws {Refusal} with the server's own words
 */
export async function ask(path, init) {
  const response = await fetch(path, init);
  const isJson = response.headers.get("content-type") === "application/json";
  const body = isJson ? await response.json() : await response.text();
  if (!response.ok)
    throw new Refusal(
      response.status,
      isJson ? body.error : `the server answered ${response.status} ${response.statusText}`,
    );
  noteClock(Date.parse(response.headers.get("date") ?? ""));
  return body;
}

let skew = 0;

/** The header counts whole seconds, so smaller differences are noise. @param {number} server */
function noteClock(server) {
  const difference = server + 500 - Date.now();
  skew = Math.abs(difference) > 2000 ? difference : 0;
}

/** The time by the server's clock, against which its timestamps are ages. */
export const serverNow = () => Date.now() + skew;
