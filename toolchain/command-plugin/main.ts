// Stands in for the Command plugin where that cannot be downloaded. It really runs `local.Command` and
// `remote.Command`, with the official plugin's rules for triggers, updates and failures.
import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import * as pulumi from "@pulumi/pulumi";
import { messageOf } from "../../components/platform/errors.ts";
import { PLUGIN_VERSIONS } from "../pins.ts";
import { type Inputs, type Props, reveal, unsupportedInputs } from "./inputs.ts";
import { cancellation, type Printed, runLocal, runRemote } from "./run.ts";

const isRemote = (urn: string) => urn.includes("command:remote:Command::");

async function run(urn: string, props: Props, command: string | undefined, before?: Props): Promise<Props> {
  const inputs = reveal(props) as Inputs;
  const { stdout = "", stderr = "" } = reveal(before ?? {}) as Partial<Printed>;
  if (command === undefined) return { ...props, stdout, stderr };
  const about = { urn: pulumi.output(urn) } as pulumi.Resource;
  const log = (line: string) => void pulumi.log.info(line, about, undefined, true);
  try {
    const printed = isRemote(urn)
      ? await runRemote(inputs, command, log)
      : await runLocal(inputs, command, log, { stdout, stderr });
    return { ...props, ...printed };
  } catch (error) {
    // The SDK prints the stack of whatever is thrown, and the official plugin prints none.
    throw { message: messageOf(error), toString: () => "command", stack: "failed" };
  }
}

const provider: pulumi.provider.Provider = {
  version: PLUGIN_VERSIONS.command,
  cancel: async () => cancellation.abort(),
  check: (urn, _olds, news: Props) =>
    Promise.resolve({ inputs: news, failures: unsupportedInputs(urn, news) }),
  diff(_id, _urn, { stdout, stderr, ...olds }: Props, news: Props) {
    const changed = Object.keys({ ...olds, ...news }).filter(
      (key) => !isDeepStrictEqual(reveal(olds[key]), reveal(news[key])),
    );
    const replaces = changed.filter((key) => key === "triggers");
    return Promise.resolve({ changes: changed.length > 0, replaces });
  },
  async create(urn, props: Props) {
    const outs = await run(urn, props, (reveal(props) as Inputs).create);
    return { id: randomBytes(8).toString("hex"), outs };
  },
  async update(_id, urn, olds: Props, news: Props) {
    const { update, create } = reveal(news) as Inputs;
    return { outs: await run(urn, news, update ?? create, olds) };
  },
  async delete(_id, urn, props: Props) {
    await run(urn, props, (reveal(props) as Inputs).delete, props);
  },
};

const args = process.argv.slice(2);
// The SDK connects its log to the engine only for components.
pulumi.runtime.resetOptions("", "", 1, args.at(-1) ?? "", "", false, "");
await pulumi.provider.main(provider, args);
