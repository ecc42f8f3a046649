// Quotes a guest's logs in a message. Ignition prints its whole config when it fails, and a script may trace a key or
// a token, so whatever looks like a secret is hidden.
import { stripVTControlCharacters } from "node:util";
import { hideSpans, spansOf, urlLogins } from "../../platform/redaction.ts";
import { oneLine } from "../../platform/text.ts";

const CONSOLE_LINES = 15;
const HIDDEN = "[hidden]";

const SECRETS = [
  /data:[^,\s]*,[^"\s]*/g,
  // A JSON web token, a password's hash, and any long run of base64 that is not an image's digest.
  /eyJ[\w-]{8,}\.[\w.-]+/g,
  /\$\w{1,2}\$[^"\s]+/g,
  /(?<!sha256:\w*)[\w+/=]{64,}/g,
  // A URL's query.
  /(?<=https?:\/\/[^\s"?]{1,500}\?)[^\s"]+/g,
  /(?<=\b(?:Bearer|Basic) )[^\s"]{8,}/g,
  /(?<=(?:token|password|secret|\bauth)\\?"?(?:=|: ?)\\?")[^"\\]+/gi,
  /(?<=(?:token|password|secret)(?:=|: ))[^\s"\\]+/gi,
];

/** The last lines of a console log, under a line that begins with `title`. `text` is unset if it was not fetched. */
export function consoleExcerpt(
  title: string,
  { path, text }: { path: string; text: string | undefined },
): string[] {
  const lines = (text ?? "")
    .replace(/(?<=-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^]*?(?=-----END|$)/g, HIDDEN)
    .split("\n")
    .slice(-1000)
    .map(quotedLogLine)
    .filter((line) => line.trim());
  const start = `${title} (${path} on the hypervisor)`;
  if (lines.length > 0) return [`${start} ends:`, ...lines.slice(-CONSOLE_LINES)];
  return [`${start} ${text === undefined ? "could not be fetched" : "is empty"}.`];
}

export function quotedLogLine(line: string): string {
  const plain = stripVTControlCharacters(line.slice(0, 2000));
  const spans = [...urlLogins(plain), ...SECRETS.flatMap((secret) => spansOf(plain, secret))];
  return `  ${oneLine(hideSpans(plain, spans, HIDDEN), 240)}`;
}
