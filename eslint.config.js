import { hash } from "node:crypto";
import { globSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

const DOMAINS = ["libvirt", "machine-api"];
const COMPONENTS = readdirSync(join(import.meta.dirname, "components")).filter(
  (name) => !name.includes(".") && ![...DOMAINS, "platform"].includes(name),
);

const folders = (names) => `^\\.\\.?/(.*/)?(${names.join("|")})/`;

const noSandbox = {
  regex: folders(["sandbox", "test", "toolchain"]),
  message: "Product code never imports the sandbox.",
};
const noProgram = {
  regex: `${folders(["automation"])}|/stack-config\\.ts$`,
  message: "Components know neither the command nor stack config.",
};
const noComponent = { regex: folders(COMPONENTS), message: "Shared code knows no component." };
const noDomain = { regex: folders(DOMAINS), message: "platform/ and the domains know no other domain." };
const onlyEntryPoints = (components) => ({
  regex: `${folders(components)}(?!(index|contract)\\.ts$)`,
  message: "Use a component only through its index.ts or contract.ts.",
});
const noPulumi = {
  regex: "^@pulumi/|/platform/pulumi/|/resources/",
  allowTypeImports: true,
  message:
    "Resolving, reading, planning and checking need no Pulumi, so that tests and commands can call them.",
};

/** TemplatePropagation's folders. Each imports only from those before it. */
const LAYERS = ["vm", "config", "kubevirt", "sources", "decide", "plan", "rollout", "report", "resources"];
const onlyEarlierLayers = (layer) => ({
  regex: `^(\\.\\./)+((${LAYERS.slice(LAYERS.indexOf(layer) + 1).join("|")})/|(contract|steps|template-propagation)\\.ts$)`,
  message: `Import only from the folders before ${layer}/ in: ${LAYERS.join(", ")}.`,
});

const forbid = (files, ...patterns) => ({
  files,
  rules: { "@typescript-eslint/no-restricted-imports": ["error", { patterns: [noSandbox, ...patterns] }] },
});

// ESLint's cache looks at a file and its config, but a rule that uses types also depends on what the file imports.
// With this in their config, the typed files are linted again whenever one of them, or a dependency, changes.
const { include } = JSON.parse(readFileSync(join(import.meta.dirname, "tsconfig.json"), "utf8"));
const typesDigest = globSync(["{package-lock,tsconfig}.json", "*.ts", `{${include}}/**/*.ts`], {
  cwd: import.meta.dirname,
})
  .sort()
  .map((path) => hash("sha256", readFileSync(join(import.meta.dirname, path))))
  .reduce((digest, next) => hash("sha256", digest + next));

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  ts.configs.recommended,
  { rules: { "@typescript-eslint/no-unused-vars": ["error", { ignoreRestSiblings: true }] } },
  {
    files: ["**/*.ts"],
    ignores: ["test/**", "examples/**", "vitest.config.ts"],
    languageOptions: { parserOptions: { projectService: true } },
    settings: { typesDigest },
    rules: {
      "@typescript-eslint/explicit-module-boundary-types": "error",
      "@typescript-eslint/no-floating-promises": "error",
      "no-restricted-syntax": [
        "error",
        {
          selector:
            "VariableDeclarator[id.type=ArrayPattern] > ArrayExpression.init:not(:has(> SpreadElement))",
          message: "Write one declaration for each name.",
        },
      ],
    },
  },
  {
    files: ["**/*.cjs"],
    languageOptions: { sourceType: "commonjs", globals: { __dirname: "readonly", process: "readonly" } },
    rules: { "@typescript-eslint/no-require-imports": "off" },
  },

  // Imports point one way: the program and the command, then a component, then a domain, then platform/.
  forbid(["components/*.ts"]),
  forbid(["index.ts", "automation/**"], onlyEntryPoints(COMPONENTS)),
  COMPONENTS.flatMap((name) => {
    const limits = [noProgram, onlyEntryPoints(COMPONENTS.filter((other) => other !== name))];
    return [
      forbid([`components/${name}/**`], ...limits),
      forbid([`components/${name}/{config,plan}/**`, `components/${name}/contract.ts`], ...limits, noPulumi),
      ...(name === "template-propagation" ? LAYERS.slice(0, -1) : []).map((layer) =>
        forbid(
          [`components/${name}/${layer}/**`],
          ...limits,
          onlyEarlierLayers(layer),
          // A rollout runs in a provider, and hears from its host that the run is cancelled.
          ...(layer === "rollout" ? [] : [noPulumi]),
        ),
      ),
    ];
  }),
  forbid([`components/{platform,${DOMAINS}}/**`], noProgram, noComponent, noDomain),
);
