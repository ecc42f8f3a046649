// Runs in a pod's network, which has only loopback. It lets the pod reach the API server, and probes reach the pod.
const net = require("node:net");

function relay(from, to) {
  return net
    .createServer((client) => {
      const server = net.connect(to).on("error", () => client.destroy());
      client.on("error", () => server.destroy());
      client.pipe(server).pipe(client);
    })
    .listen(from);
}

if (require.main === module) {
  const [apiPort, podPort] = process.argv.slice(2).map(Number);
  relay({ host: "127.0.0.1", port: apiPort }, { path: `${__dirname}/api.sock` });
  relay({ path: `${__dirname}/pod.sock` }, { host: "127.0.0.1", port: podPort });
}

module.exports = { relay };
