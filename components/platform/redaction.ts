// Finds the secrets in a text, and hides them.

export type Span = [start: number, end: number];

/** An address may have a login if there is an `@` or a colon before its first slash. An IPv6 host's do not count. */
const LOGIN_START = /:\/\/(?=[^/]*@|[^/[]*:)/;
/** The `@` before an image's digest ends no login. */
const LOGIN_END = /@(?!sha\d+:)/g;

/**
 * The `user:password`, or lone token, of each URL. People leave `@` and `/` in a password unescaped, so a login runs
 * to the URL's last `@`, even if that may be part of its path.
 */
export function urlLogins(text: string): Span[] {
  if (!text.includes("@")) return [];
  return [...text.matchAll(/:\/\/\S+/g)].flatMap(({ 0: url, index }): Span[] => {
    const start = url.search(LOGIN_START);
    const end = [...url.matchAll(LOGIN_END)].at(-1)?.index ?? -1;
    return start >= 0 && end > start + "://".length ? [[index + start + "://".length, index + end]] : [];
  });
}

/** The logins without their user names. */
export function urlPasswords(text: string): Span[] {
  return urlLogins(text).flatMap(([start, end]): Span[] => {
    const colon = text.slice(start, end).indexOf(":");
    return colon < 0 ? [] : [[start + colon + 1, end]];
  });
}

/** What a global pattern matches. If it has a group, that is the start of the match, and is left out. */
export function spansOf(text: string, pattern: RegExp): Span[] {
  return [...text.matchAll(pattern)].map(({ 0: found, 1: start = "", index }) => [
    index + start.length,
    index + found.length,
  ]);
}

/** Takes all spans at once, since replacing one secret would leave another that overlaps it unrecognized. */
export function hideSpans(text: string, spans: Iterable<Span>, mask: string): string {
  let result = "";
  let shownFrom = 0;
  for (const [start, end] of [...spans].sort(([a], [b]) => a - b)) {
    if (start >= shownFrom) result += text.slice(shownFrom, start) + mask;
    shownFrom = Math.max(shownFrom, end);
  }
  return result + text.slice(shownFrom);
}
