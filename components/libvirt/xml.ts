import XMLBuilder from "fast-xml-builder";
import { XMLParser } from "fast-xml-parser";

const ATTRIBUTES = { ignoreAttributes: false, attributeNamePrefix: "@" };

const builder = new XMLBuilder({
  ...ATTRIBUTES,
  format: true,
  suppressEmptyNode: true,
  suppressBooleanAttributes: false,
});
const parser = new XMLParser({
  ...ATTRIBUTES,
  parseTagValue: false,
  ignoreDeclaration: true,
  removeNSPrefix: true,
});

/** Attributes are keys that start with `@`, text is `#text`, and an undefined value is left out. */
export function toXml(root: object): string {
  return builder.build(root);
}

/** An element of one of libvirt's documents. */
export class Element {
  readonly #node: unknown;

  /** The root element. */
  static parse(xml: string): Element {
    return new Element(Object.values(parser.parse(xml) as object)[0]);
  }

  private constructor(node: unknown) {
    this.#node = node;
  }

  /** The elements at a path such as `devices/disk`, in which `*` stands for any name. */
  all(path: string): Element[] {
    const step = (nodes: unknown[], name: string) =>
      nodes.flatMap((node) => {
        if (typeof node !== "object") return [];
        const children = node as Record<string, unknown>;
        return name === "*" ? Object.values(children).flat() : (children[name] ?? []);
      });
    return path
      .split("/")
      .reduce(step, [this.#node])
      .map((node) => new Element(node));
  }

  /** The text of the first element or attribute at a path such as `os/type/@arch`. */
  text(path: string): string | undefined {
    return this.all(path)[0]?.content;
  }

  /** These attributes and children of it, in the form that `toXml` takes. */
  pick(...names: string[]): object {
    return Object.fromEntries(Object.entries(this.#node as object).filter(([name]) => names.includes(name)));
  }

  /** Its own text. */
  get content(): string {
    return typeof this.#node === "string" ? this.#node : (this.text("#text") ?? "");
  }
}
