import * as fc from "fast-check";
import { expect, test } from "vitest";
import { definitionDrift, domainXml, readMetadata } from "../../../components/libvirt/domains/domain-xml.ts";
import { Element } from "../../../components/libvirt/xml.ts";
import { sampleVm } from "../../support/libvirt/bootstrap-samples.ts";

const metadataOf = ({ owner, build }) => ({ owner, instance: "1", build });
const xmlOf = (config, resolved) => {
  const desired = sampleVm(config, resolved);
  return domainXml(desired, metadataOf(desired));
};

test("passes Ignition and the disk in the ways that SELinux and AppArmor allow", () => {
  const domain = Element.parse(xmlOf());
  expect(domain.text("sysinfo/@type")).toBe("fwcfg");
  expect(domain.text("sysinfo/entry/@name")).toBe("opt/com.coreos/config");
  expect(domain.text("sysinfo/entry/@file")).toMatch(/^\/var\/lib\/libvirt\/images\/.*\.ign$/);
  expect(domain.text("devices/disk/@type")).toBe("file");
  expect(domain.text("devices/serial/log/@file")).toMatch(/^\/var\/log\/libvirt\/qemu\//);
  expect(domain.all("commandline")).toEqual([]);
});

test.each([
  ["x86_64", undefined],
  ["aarch64", "efi"],
])("gives %s ACPI and a CPU mode", (architecture, firmware) => {
  const domain = Element.parse(xmlOf({}, { architecture }));
  expect(domain.all("features/acpi")).toHaveLength(1);
  expect([domain.text("cpu/@mode"), domain.text("os/@firmware")]).toEqual(["host-passthrough", firmware]);
});

test("asks for an EFI without enrolled keys, which boots any image", () => {
  expect(xmlOf({}, { architecture: "aarch64" })).toContain('<feature enabled="no" name="enrolled-keys"/>');
  expect(xmlOf()).not.toContain("firmware");
});

test("lets a blank disk fall through to the network, with no Ignition volume", () => {
  const domain = Element.parse(xmlOf({ image: { networkBoot: true } }, { image: undefined }));
  expect(domain.all("os/boot").map((boot) => boot.text("@dev"))).toEqual(["hd", "network"]);
  expect(domain.all("sysinfo")).toEqual([]);
});

test("keeps any text as text, in attributes and in the metadata", async () => {
  const awkward = fc.array(
    fc.constantFrom("&", "&amp;", "&lt;", "&#65;", "<", ">", '"', "'", "]]>", "\\", "é", "a"),
  );
  await fc.assert(
    fc.property(awkward, (parts) => {
      const text = `/${parts.join("")}`;
      const desired = sampleVm({}, { poolPath: text, name: text });
      const domain = Element.parse(domainXml(desired, metadataOf(desired)));
      expect(domain.text("devices/disk/source/@file")).toBe(desired.paths.disk);
      expect(readMetadata(domain)).toEqual(metadataOf(desired));
    }),
    { seed: 1 },
  );
});

test("names each edit, and no addition of libvirt's own", () => {
  const driftAfter = (edit) => definitionDrift(Element.parse(edit(xmlOf())), Element.parse(xmlOf()));
  expect(
    driftAfter((xml) =>
      xml.replace('"MiB">16384', '"KiB">16777216').replace("<devices>", "<devices><memballoon/>"),
    ),
  ).toEqual([]);
  expect(driftAfter((xml) => xml.replace("<vcpu>4", "<vcpu>2").replace("<acpi/>", ""))).toEqual([
    "vcpus: 2 -> 4",
    "ACPI: off -> on",
  ]);
  expect(driftAfter((xml) => xml.replace('network="default"', 'network="lab"'))).toEqual([
    expect.stringMatching(/^interfaces: .* lab -> .* default$/),
  ]);
});

test("refuses the metadata of a newer Shiftyard, and takes a domain without any for someone else's", () => {
  expect(() => readMetadata(Element.parse(xmlOf().replace('format="1"', 'format="2"')))).toThrow(
    "Upgrade Shiftyard",
  );
  expect(readMetadata(Element.parse("<domain><name>theirs</name></domain>"))).toBeUndefined();
});
