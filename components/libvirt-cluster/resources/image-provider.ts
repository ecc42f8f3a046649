import { imageProvider } from "../../libvirt/image/provider.ts";

export default imageProvider("libvirtCluster.image");
