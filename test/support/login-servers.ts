// What may stand between a client and an API server. Each listens on loopback, and leads only to the given port.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { execa } from "execa";

async function listen(site, server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  site.defer(() => server.close());
  return server.address().port;
}

function tunnel(client, port) {
  const server = net.connect(port, "127.0.0.1").on("error", () => client.destroy());
  client
    .on("error", () => server.destroy())
    .pipe(server)
    .pipe(client);
}

/** Writes NAME.crt and NAME.key for a root, an intermediate, a server and a client. */
export async function makeCertificates(cwd) {
  const make = (name, issuer, ...extensions) =>
    execa(
      "openssl",
      [
        ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1"],
        ...["-subj", `/CN=${name}`, "-keyout", `${name}.key`, "-out", `${name}.crt`],
        ...(issuer ? ["-CA", `${issuer}.crt`, "-CAkey", `${issuer}.key`] : []),
        ...extensions.flatMap((extension) => ["-addext", extension]),
      ],
      { cwd },
    );
  await make("root");
  await make("intermediate", "root");
  await make("server", "intermediate", "subjectAltName=IP:127.0.0.1");
  await make("client", "root");
}

/** A gateway with the certificates above. It logs a client certificate, or the password "sesame", in as admin. */
export async function startGateway(site, cluster, folder) {
  const read = (name) => readFileSync(join(folder, name), "utf8");
  const tls = {
    cert: read("server.crt") + read("intermediate.crt"),
    key: read("server.key"),
    ca: read("root.crt"),
  };
  const gateway = https.createServer(
    { ...tls, requestCert: true, rejectUnauthorized: false },
    (request, response) => {
      const { method, headers, socket, url } = request;
      if (socket.authorized || headers.authorization === `Basic ${btoa("alice:sesame")}`) {
        headers.authorization = `Bearer ${cluster.adminToken}`;
      }
      const target = cluster.server + url.replace(/^\/clusters\/one/, "");
      const upstream = https.request(target, { method, headers, ca: cluster.tls.cert }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      );
      request.pipe(upstream.on("error", () => response.destroy()));
    },
  );
  return `https://127.0.0.1:${await listen(site, gateway)}`;
}

/** An OIDC issuer that gives `idToken` and the next refresh token, and keeps those that it was sent. */
export async function startIssuer(site, folder, idToken) {
  const read = (name) => readFileSync(join(folder, name), "utf8");
  const tls = { cert: read("server.crt") + read("intermediate.crt"), key: read("server.key") };
  const spent = [];
  const issuer = https.createServer(tls, async (request, response) => {
    const answer = (body) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(body));
    if (request.method === "GET") return answer({ token_endpoint: `${url}/token` });
    spent.push(new URLSearchParams(await text(request)).get("refresh_token"));
    answer({ access_token: "unused", id_token: idToken, refresh_token: `refresh-${spent.length}` });
  });
  const url = `https://127.0.0.1:${await listen(site, issuer)}`;
  return { url, spent };
}

/** An HTTP proxy for the user "alice" with the password "open sesame". Gives its host and port. */
export async function startHttpProxy(site, port) {
  const proxy = http.createServer().on("connect", ({ headers }, client) => {
    if (headers["proxy-authorization"] !== `Basic ${btoa("alice:open sesame")}`) {
      return client.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    }
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    tunnel(client, port);
  });
  return `127.0.0.1:${await listen(site, proxy)}`;
}

export async function startSocksProxy(site, port) {
  const proxy = net.createServer(async (client) => {
    await once(client, "data");
    client.write(Buffer.from([5, 0]));
    await once(client, "data");
    client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
    tunnel(client, port);
  });
  return `127.0.0.1:${await listen(site, proxy)}`;
}

/** A server of plain HTTP that answers every request with `status`, and keeps its headers. */
export async function startPlainServer(site, status = 401) {
  const requests = [];
  const server = http.createServer(({ headers }, response) => {
    requests.push(headers);
    response.writeHead(status, { Connection: "close" }).end("{}");
  });
  return { address: `127.0.0.1:${await listen(site, server)}`, requests };
}
