// Config values that reach ssh's command line.
import { isIPv6 } from "node:net";
import { z } from "zod";
import { SSH_WORD } from "./config.ts";

export const sshHost = z
  .string()
  .refine(
    (host) => /^\w[\w.-]*$/.test(host) || (isIPv6(host) && SSH_WORD.test(host)),
    "is not a host name or address. The user and port have keys of their own.",
  );

export const sshPort = z.int().min(1).max(65_535);

export const sshUser = z.string().regex(SSH_WORD, "is not a user name. Use letters, digits and any of _.@-");
