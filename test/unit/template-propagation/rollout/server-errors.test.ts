import { expect, test } from "vitest";
import { ServerErrors } from "../../../../components/template-propagation/rollout/server-errors.ts";

const times = (n, answer) => Array.from({ length: n }, (_, index) => answer(index));
const [BAD, DOWN] = ["the server fails every write in bad", "the cluster takes no writes"];

test.each([
  ["16 errors in one namespace stop only that one", times(16, () => [500, "bad"]), [BAD, undefined]],
  [
    "writes elsewhere do not hide them",
    times(32, (n) => (n % 2 ? [200, "good"] : [500, "bad"])),
    [BAD, undefined],
  ],
  [
    "a write between errors starts the count again",
    times(31, (n) => [n === 15 ? 200 : 500, "bad"]),
    [undefined, undefined],
  ],
  ["24 VMs that are too large for etcd stop nothing", times(24, () => [413, "bad"]), [undefined, undefined]],
  ["errors in 16 namespaces stop all", times(16, (n) => [503, `team-${n}`]), [DOWN, DOWN]],
  ["an expired login stops all", [[401, "bad"]], [DOWN, DOWN]],
  ["no answer stops all", [[0, "bad"]], [DOWN, DOWN]],
])("%s", (_name, answers, reasons) => {
  const errors = new ServerErrors();
  for (const [status, namespace] of answers) errors.count(status, namespace);
  expect([errors.whyStopped("bad"), errors.whyStopped("good")]).toEqual(reasons);
});
