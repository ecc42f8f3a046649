// The API server and webhooks quote what they refuse, at times the whole object, and give their reason after it.
// The quote may hold passwords, in an escaped spelling that no search for them would find.

const OMITTED = "(omitted)";
/** Room for any name or field path. */
const MAX_QUOTED = 260;

/** A server's message with its reason, and without the objects and the long or escaped texts that it quotes. */
export function withoutQuotedObjects(message: string): string {
  // A quoted string, or an object as JSON or Go prints it. A count in a regular expression, `{3}`, is neither.
  const opening = /"|\{(?=["\\]|[A-Za-z]\w*:)|map\[(?!string\])/g;
  let result = "";
  let done = 0;
  for (let found; (found = opening.exec(message));) {
    const isString = found[0] === '"';
    const end = isString ? endOfString(message, found.index) : endOfObject(message, found.index);
    const quoted = message.slice(found.index, end);
    const isPlain = isString && quoted.length <= MAX_QUOTED && !/\\|^"(\{|map\[)/.test(quoted);
    result += message.slice(done, found.index) + (isPlain ? quoted : OMITTED);
    done = opening.lastIndex = end;
  }
  return result + message.slice(done);
}

function endOfString(text: string, start: number): number {
  let index = start + 1;
  while (index < text.length && text[index] !== '"') index += text[index] === "\\" ? 2 : 1;
  return index + 1;
}

function endOfObject(text: string, start: number): number {
  for (let index = start, depth = 0; index < text.length; index++) {
    const character = text.charAt(index);
    if (character === "\\") index++;
    else if (character === '"') index = endOfString(text, index) - 1;
    else if ("{[".includes(character)) depth++;
    else if ("}]".includes(character) && --depth === 0) return index + 1;
  }
  return text.length;
}
