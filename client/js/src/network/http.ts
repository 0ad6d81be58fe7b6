/** Node's own client. Its `fetch` would share connections, which ties uploads together. */

import dns from "node:dns";
import type { ClientRequest, RequestOptions } from "node:http";
import type { LookupFunction } from "node:net";
import { Duplex, Readable } from "node:stream";
import { urlToHttpOptions } from "node:url";
import { NETWORK_TIMEOUT } from "../policy.js";
import { tunnelTo } from "./proxy.js";
import type { Post } from "./transport.js";

/**
 * Nothing can cancel the system's lookup of a name, and even `process.exit` waits for it. So it
 * begins only once the name server has answered or refused a question that can be cancelled.
 */
const lookUpBy =
  (probe: dns.Resolver): LookupFunction =>
  (host, options, done) => {
    if (host === "localhost") return dns.lookup(host, options, done);
    probe.setServers(dns.getServers());
    probe.resolve4(host, (error) =>
      error?.code === dns.CANCELLED || error?.code === dns.TIMEOUT
        ? done(error, [])
        : dns.lookup(host, options, done),
    );
  };

/**
 * A request under way does not keep the process alive, except while it looks a name up or connects.
 * So the lookup and each of two addresses get only `connectSeconds`, and `requests` lets exit end
 * them sooner.
 */
export function postByHttp(connectSeconds: number, requests: Set<ClientRequest>): Post {
  function begin(make: (usual: RequestOptions) => ClientRequest, reject: (error: Error) => void) {
    const probe = new dns.Resolver();
    const request = make({
      lookup: lookUpBy(probe),
      agent: false,
      // Node's own 250 ms would never reach a distant host that has a second address.
      ...{ autoSelectFamilyAttemptTimeout: Math.ceil(1000 * connectSeconds) },
    });
    const giveUpAfter = (seconds: number, what: string) =>
      setTimeout(() => request.destroy(Error(`${what} timed out`)), 1000 * seconds).unref();
    const whole = giveUpAfter(NETWORK_TIMEOUT, "the request");
    let connecting = giveUpAfter(connectSeconds, "connecting");
    let addresses = 0;
    requests.add(request);
    request.on("socket", (socket) => {
      socket.unref();
      if (!socket.connecting) clearTimeout(connecting);
      socket.on("lookup", () => {
        clearTimeout(connecting);
        connecting = giveUpAfter(connectSeconds * Math.min(++addresses, 2), "connecting");
      });
      socket.once("connect", () => clearTimeout(connecting));
    });
    request.on("close", () => {
      requests.delete(request);
      probe.cancel();
      clearTimeout(whole);
      clearTimeout(connecting);
    });
    return request.on("error", (error: NodeJS.ErrnoException) =>
      reject(Error(error.message || error.code)),
    );
  }

  /** Behind a proxy, apps often replace Node's `request` or its agent. Neither may take a tunnel. */
  async function open(tunnel: RequestOptions): Promise<Duplex> {
    const { Agent, ClientRequest } = await import("node:http");
    return new Promise((resolve, reject) => {
      const failed = (error: Error) => reject(Error(`https_proxy failed: ${error.message}`));
      begin((usual) => new ClientRequest({ ...usual, ...tunnel, agent: new Agent() }), failed)
        .on("connect", ({ statusCode }, socket) => {
          // From Node 22, a request drops a bare socket on which TLS has already had an answer.
          if (statusCode === 200)
            return resolve(
              Duplex.from({ readable: socket, writable: socket })
                .on("error", () => {})
                .on("close", () => socket.destroy()),
            );
          socket.destroy();
          failed(
            Error(`it answered ${statusCode}${statusCode === 407 ? "; check its password" : ""}`),
          );
        })
        .end();
    });
  }

  return async (url, body, headers) => {
    const client = await (url.startsWith("https:") ? import("node:https") : import("node:http"));
    const [{ ClientRequest }, tunnel] = [await import("node:http"), tunnelTo(url)];
    const tunnelled = tunnel && { socket: await open(tunnel), agent: new client.Agent() };
    const options = {
      method: "POST",
      // Said outright, or the app's NODE_TLS_REJECT_UNAUTHORIZED would decide.
      rejectUnauthorized: true,
      // No version and no platform: they would tell devices apart.
      headers: { "User-Agent": "deniable", ...headers },
    };
    return new Promise((resolve, reject) => {
      const make = (usual: RequestOptions) =>
        tunnelled
          ? new ClientRequest({ ...urlToHttpOptions(new URL(url)), ...options, ...tunnelled })
          : client.request(url, { ...usual, ...options });
      const request = begin(make, reject);
      request.on("response", (response) => {
        response.on("error", reject);
        resolve({
          status: response.statusCode ?? 0,
          headers: { get: (name) => response.headers[name]?.toString() },
          get body() {
            return Readable.toWeb(response) as ReadableStream<Uint8Array>;
          },
        });
        // Unless the caller has begun to read it by then, the body is not wanted.
        setImmediate(() => response.listenerCount("data") || request.destroy());
      });
      request.end(body);
    });
  };
}
