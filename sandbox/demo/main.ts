// `npm run demo [-- PART... --verbose]`: the components, through the real engine, in the sandbox.
import { Argument, Command } from "commander";
import { messageOf } from "../../components/platform/errors.ts";
import { startSandbox, withSite } from "../session.ts";
import { Unavailable } from "../site.ts";
import { Demo } from "./demo.ts";
import { showBootstrap, showLibvirt } from "./libvirt.ts";
import { PulumiInstall } from "./pulumi-install.ts";
import { showRules } from "./rules.ts";
import { showRollback, showTemplates, showWatcher } from "./templates.ts";
import { LOG_FILE, Transcript } from "./transcript.ts";
import { showPools, showWorkers } from "./workers.ts";

// They run in this order. The first three share a stack, and the last two may have to wait for a compile.
const PARTS = [
  { name: "templates", title: "A Template's change and a rule reach a fleet of VMs", show: showTemplates },
  { name: "watcher", title: "The watcher follows Templates as they change", show: showWatcher },
  { name: "rollback", title: "A canary catches a bad change, and is rolled back", show: showRollback },
  { name: "rules", title: "A rule is applied, and undone", show: showRules },
  { name: "bootstrap", title: "The installer's bootstrap VM boots on libvirt", show: showBootstrap },
  { name: "libvirt", title: "The installer's files become a cluster on libvirt", show: showLibvirt },
  { name: "pools", title: "A pool of workers changes its instance type", show: showPools },
  { name: "workers", title: "RHEL workers are cloned from the cluster's MachineSets", show: showWorkers },
];
const NAMES = PARTS.map(({ name }) => name);
const STORY = ["templates", "rollback", "libvirt", "pools"];

const command = new Command("npm run demo --")
  .description(`Runs Shiftyard in a local sandbox. With no part named, it runs ${STORY.join(", ")}.`)
  .addArgument(new Argument("[part...]", "the parts to run").choices(NAMES))
  .option("--verbose", "show each command's whole output, with Pulumi's progress")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const asked = command.args.length > 0 ? command.args : STORY;

await withSite(async (site) => {
  const transcript = new Transcript(command.opts().verbose === true);
  transcript.say("These commands run on a real Kubernetes API server, with KubeVirt and AWS simulated.");
  if (!transcript.verbose)
    transcript.say(
      `You see excerpts. \`npm run demo -- --verbose\` shows the whole output, as does the log:\n${LOG_FILE}`,
    );
  const pulumi = new PulumiInstall(site, transcript);
  const demo = new Demo(await startSandbox(site), transcript, pulumi);

  const skipped: string[] = [];
  const failed: string[] = [];
  for (const { name, title, show } of PARTS.filter((part) => asked.includes(part.name))) {
    site.signal.throwIfAborted();
    transcript.heading(title);
    try {
      await show(demo);
      demo.shown.add(name);
    } catch (error) {
      site.signal.throwIfAborted();
      const isSkipped = error instanceof Unavailable;
      (isSkipped ? skipped : failed).push(name);
      transcript.say(
        `${isSkipped ? "This machine cannot run this part." : "This part failed."} ${messageOf(error)}`,
      );
    }
  }

  transcript.heading(failed.length > 0 ? "The demo failed" : "That was Shiftyard");
  if (skipped.length > 0) transcript.say(`Skipped on this machine: ${skipped.join(", ")}.`);
  if (failed.length > 0) {
    transcript.say(`The whole output is in ${LOG_FILE}\nTo try again: npm run demo -- ${failed.join(" ")}`);
    return 1;
  }
  const others = NAMES.filter((name) => !asked.includes(name));
  if (others.length > 0) transcript.say(`To see more:    npm run demo -- ${others.join(" ")}`);
  transcript.say("To try it out:  npm run sandbox");
  return 0;
});
