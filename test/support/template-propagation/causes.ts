/** The recordings name each of KubeVirt's messages by its cause. A few words of the message tell which it is. */
const CAUSES = {
  "field-not-live": /non-live/,
  "no-instance": /^VMI /,
  "sockets-lowered": /^Reduction/,
  "sockets-over-instance-max": /^CPU sockets .* higher/,
  "sockets-over-max": /maximum sockets/,
  "memory-under-boot-size": /^memory .* lower/,
  "memory-over-max": /greater .* maxGuest/,
  "memory-over-limit": /memory limit/,
  "memory-unaligned": /Guest memory .* aligned/,
  "memory-hotplug-failed": /hotplug failed/,
  "memory-hotplug-unavailable": /hotplug is not available/,
  "instancetype-missing": /instancetypes.* not found/,
  "instancetype-conflict": /memory conflicts/,
  "secure-boot-without-smm": /SMM/,
  "disk-without-volume": /disks.* not found/,
  "machine-type-unsupported": /machine\.type/,
};

export const causeOf = (message) =>
  message && (Object.keys(CAUSES).find((cause) => CAUSES[cause].test(message)) ?? `unknown: ${message}`);
