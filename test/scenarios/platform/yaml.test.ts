import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { readDocuments } from "../../../components/platform/yaml.ts";
import { condaTools } from "../../../toolchain/conda.ts";
import { useSite } from "../../support/site.ts";

const site = useSite();

// What `oc` reads although the YAML specification refuses it, or gives it another meaning.
const TEMPLATE = String.raw`apiVersion: template.openshift.io/v1
kind: Template
metadata:
  name: app
objects:
- apiVersion: example.com/v1
  kind: Sample
  metadata:
    name: sample
  spec:
    double: "A small server.
    Ask the platform team

  before you: change it."
    single: 'It''s
at the margin'
    joined: "one\
    two"
    list:
    - "first
    item"
    - key: "in a
      map"
      next: 1
    brackets: [a,
    b, {c: 1,
  d: "two
  lines"},
e
]
    rules: {
    "x": [1,
    2]
    }
    apostrophe: "it\'s \\' here"
    block: |
      "it\'s
    comment: "text"# close by
    afterBracket: [1]# close by
    numbers: [1_000, 0b101, 0o17, 0x1F, -0x1f, 0644, -0644, 089, +5, 1e3, 1.5, .5]
    text: [1_a, 0x, 12:30, 2026-01-02, 1.2.3]
    booleans: [yes, No, ON, off, y]
    on: a key
    last: 1
`;

test("reads what the real oc reads, to the same values", async () => {
  const file = join(site.dir, "template.yaml");
  writeFileSync(file, TEMPLATE);
  const oc = join(await condaTools("cluster"), "oc");
  const { stdout } = await execa(oc, ["process", "--local", "-o", "json", "-f", file], {
    env: { KUBECONFIG: "/dev/null" },
  });
  expect(readDocuments(file, "key")[0].objects).toEqual(JSON.parse(stdout).items);
});
