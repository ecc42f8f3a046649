// A kubeconfig's `auth-provider`, of which `oc` knows one kind: OIDC.
import { z } from "zod";
import { ShiftyardError } from "../errors.ts";
import { resolvePath } from "../files.ts";
import { oneLine } from "../text.ts";
import {
  type ClusterRef,
  isKubeconfigContent,
  KUBECONFIG_PLACE as PLACE,
  readContext,
  type UserEntry,
} from "./kubeconfig.ts";

const RENEWERS = ["oc", "kubectl"];
const RENEWAL_TIMEOUT_MS = 60_000;
// Less than the 10 s of `oc`, so that it renews every token that is of no use here.
const MARGIN_MS = 5000;
const claimsSchema = z.object({ exp: z.number() });

// Two renewals at once would spend one refresh token twice.
let renewing: Promise<unknown> = Promise.resolve();

/** The ID token of a context's user, renewed when it has expired. */
export class OidcToken {
  readonly #ref: ClusterRef;
  #token: string | undefined;

  constructor(ref: ClusterRef, context: string, user: UserEntry) {
    this.#ref = { ...ref, context };
    this.#token = idTokenOf(user);
  }

  async current(): Promise<string> {
    if (isLive(this.#token)) return this.#token;
    const renewed = renewing.then(() => this.#renew());
    renewing = renewed.catch(() => undefined);
    return (this.#token = await renewed);
  }

  /**
   * Many issuers take a refresh token only once, so its successor must be saved in the kubeconfig. That file
   * and its lock belong to `oc`, which renews the login on any request.
   */
  async #renew(): Promise<string> {
    const { kubeconfig, context } = this.#ref;
    const stored = () => idTokenOf(readContext(this.#ref).user);
    const { execa } = await import("execa");
    let token = stored();
    for (const command of kubeconfig && isKubeconfigContent(kubeconfig) ? [] : RENEWERS) {
      if (isLive(token)) break;
      const file = kubeconfig ? [`--kubeconfig=${resolvePath(kubeconfig)}`] : [];
      await execa(command, [...file, `--context=${context}`, "get", "--raw=/version"], {
        stdio: "ignore",
        timeout: RENEWAL_TIMEOUT_MS,
        reject: false,
      });
      token = stored();
    }
    if (isLive(token)) return token;
    throw new ShiftyardError(
      `${PLACE}: context "${context}" has no OIDC token that is still valid. Renewing one needs a kubeconfig file that can be written, and oc or kubectl on PATH. Run \`oc whoami\` with it to see what is wrong.`,
    );
  }
}

function idTokenOf({ "auth-provider": provider }: UserEntry): string | undefined {
  if (!provider || provider.name === "oidc") return provider?.config?.["id-token"] ?? undefined;
  throw new ShiftyardError(
    `${PLACE}: the auth-provider "${oneLine(provider.name)}" is no longer part of Kubernetes. Log in with your cloud's credential plugin instead.`,
  );
}

function isLive(token: string | undefined): token is string {
  try {
    const claims: unknown = JSON.parse(Buffer.from(token?.split(".")[1] ?? "", "base64url").toString());
    return Date.now() < 1000 * claimsSchema.parse(claims).exp - MARGIN_MS;
  } catch {
    return false;
  }
}
