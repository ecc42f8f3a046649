import { ShiftyardError } from "../../platform/errors.ts";
import { sameJson } from "../../platform/json.ts";
import { defineProvider, progress } from "../../platform/pulumi/define-provider.ts";
import { nextRevision } from "../../platform/pulumi/revision.ts";
import { Virsh } from "../virsh.ts";
import { gib } from "../../platform/text.ts";
import { imageLabel, type ImageSource, readImage } from "./read.ts";
import { imageVolume } from "../names.ts";
import { deleteImages } from "../disks/remove.ts";
import { uploadedImageBytes, uploadImage, type Volume } from "../volumes.ts";

/** An image in a pool, known by its checksum. */
export interface BaseImage {
  libvirtUri: string;
  owner: string;
  pool: string;
  sha256: string;
}

export interface BaseImageProps extends BaseImage {
  /** Given only while the hypervisor lacks the image. */
  upload?: ImageSource | undefined;
}

/** `uploads` is a revision, which rises with each run that has an image to upload. */
type WithUploadCount<T> = T & { uploads: number };

const PROGRESS_MS = 10_000;

/** `place` is the config key of the image, for messages. */
export function imageProvider(place: string): ReturnType<typeof defineProvider> {
  return defineProvider<BaseImageProps, WithUploadCount<BaseImageProps>, WithUploadCount<BaseImage>>({
    check: (given, old) => ({ ...given, uploads: nextRevision(old?.uploads, given.upload !== undefined) }),
    // A new image is uploaded and verified before the VM on the old one is touched.
    diff: (old, { upload, ...image }) => ({
      changes: !sameJson(old, image),
      replaces: (["pool", "sha256"] as const).filter((key) => old[key] !== image[key]),
    }),
    create: async (inputs) => ({
      id: imageVolume(inputs.owner, inputs.sha256),
      outputs: await ensure(inputs, place),
    }),
    update: (_id, _old, inputs) => ensure(inputs, place),
    read: async (_id, image) => ((await isUploaded(image)) ? image : undefined),
    succeeds: (inputs, old) =>
      (["owner", "pool", "sha256"] as const).every((key) => inputs[key] === old[key]),
    async delete(id, { libvirtUri, owner, pool }, successor) {
      if (successor) return;
      const isThis = (volume: Volume) => volume.pool === pool && volume.name === id;
      for (const kept of await deleteImages(new Virsh(libvirtUri), owner, isThis)) progress(kept);
    },
  });
}

async function ensure(
  { upload, ...image }: WithUploadCount<BaseImageProps>,
  place: string,
): Promise<WithUploadCount<BaseImage>> {
  if (await isUploaded(image)) return image;
  if (!upload)
    throw new ShiftyardError("The image left the hypervisor while Pulumi ran. Run `pulumi up` again.");
  let reported = Date.now();
  const chunks = readImage(upload, place, (read, total) => {
    if (Date.now() - reported < PROGRESS_MS) return;
    reported = Date.now();
    progress(`${imageLabel(upload)}: ${gib(read)}${total ? ` of ${gib(total)}` : ""} sent`);
  });
  await uploadImage(new Virsh(image.libvirtUri), image.pool, imageVolume(image.owner, image.sha256), chunks);
  return image;
}

async function isUploaded({ libvirtUri, owner, pool, sha256 }: BaseImage): Promise<boolean> {
  return (await uploadedImageBytes(new Virsh(libvirtUri), pool, imageVolume(owner, sha256))) !== undefined;
}
