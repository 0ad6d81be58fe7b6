/**
 * After `process.exit()` nothing asynchronous happens, so a process cannot send. It starts another,
 * which it does not wait for. That one gets only sealed uploads, sends them, and appends the replies
 * for the next run to write down. It begins no upload later than `NETWORK_TIMEOUT` after its first.
 *
 * Its program is text, since a bundler may have left this module no file of its own. It takes
 * `deniable/relay` from the package that the app has installed.
 */

import { spawn } from "node:child_process";
import { createCipheriv, createPublicKey, diffieHellman, generateKeyPairSync } from "node:crypto";
import fs from "node:fs";
import { basename, dirname, join, parse, resolve } from "node:path";
import type { Loaded } from "../manifest.js";
import { keySchedule, publicKeyIn } from "../network/ohttp.js";
import { tunnelTo } from "../network/proxy.js";
import { messagesOf } from "../network/shuffler.js";
import { bodyOf, directUrl, pathOf, RECEIPT_TYPE } from "../network/transport.js";
import { DAY, NETWORK_TIMEOUT } from "../policy.js";
import { type Bytes, fromHex, times } from "../privacy/bytes.js";
import type { Upload } from "../privacy/queue.js";
import { namesIn, unless } from "../state/files.js";
import { offFile } from "./environment.js";

const PROGRAM = `// Deniable sends the reports of a run that has ended.
const fs = require("node:fs");
const { relay, main, state, off, note, time, uploads } = JSON.parse(fs.readFileSync(0, "utf8"));
const tunnels = JSON.parse(process.env.DENIABLE_TUNNELS);
const open = (tunnel, signal) => new Promise((resolve, reject) => {
  if (tunnel.unusable) throw Error(tunnel.unusable);
  require("node:http")
    .request({ ...tunnel, agent: false, signal })
    .on("connect", ({ statusCode }, socket) => statusCode === 200
      ? resolve(require("node:stream").Duplex.from({ readable: socket, writable: socket }).on("error", reject))
      : reject(Error("https_proxy answered " + statusCode)))
    .on("error", reject)
    .end();
});
async function post(url, body, given) {
  const headers = { "User-Agent": "deniable", ...given };
  const signal = AbortSignal.timeout(${1000 * NETWORK_TIMEOUT});
  const options = { method: "POST", agent: false, rejectUnauthorized: true, headers, signal };
  const tunnel = tunnels[new URL(url).origin];
  if (tunnel) options.socket = await open(tunnel, signal);
  return new Promise((resolve, reject) => require("node:" + url.split(":")[0])
    .request(url, options, (it) => resolve({
      status: it.statusCode,
      headers: { get: (name) => it.headers[name] },
      body: require("node:stream").Readable.toWeb(it),
    }))
    .on("error", reject)
    .end(body));
}
async function send(target, body) {
  if (relay) {
    const load = require("node:module").createRequire(main);
    return load("deniable/relay").relay(relay, post)(target, body);
  }
  const { status, headers } = await post(target, body);
  if (!${RECEIPT_TYPE}.test(headers.get("content-type") ?? "")) throw Error("the answer was not JSON");
  const asked = headers.get("retry-after");
  const wait = Number(asked) || (Date.parse(asked) - Date.now()) / 1000 || 0;
  return { status, wait: Math.min(Math.max(wait, 0), ${DAY}) };
}
(async () => {
  const replies = [];
  const deadline = performance.now() + ${1000 * NETWORK_TIMEOUT};
  for (const [upload, target, body] of uploads) {
    if (replies.length && performance.now() > deadline) break;
    const stored = fs.readFileSync(state, "utf8");
    const switched = fs.existsSync(off) && fs.readFileSync(off, "utf8");
    if (switched !== false && switched !== JSON.parse(stored.slice(64)).lifted) break;
    // A no may have deleted it since, or another run may have sent it.
    if (!stored.includes(upload.key)) continue;
    const reply = await send(target, Buffer.from(body, "base64")).catch((error) => ({
      status: 0,
      wait: 0,
      cause: "the upload after process.exit() failed: " + error.message.split("\\n")[0],
    }));
    replies.push([upload, reply]);
    if (!reply.status || reply.status === 429 || reply.status > 499) break;
  }
  const text = JSON.stringify({ events: [], dropped: {}, replies: [replies, time] });
  const checksum = require("node:crypto").createHash("sha256").update(text).digest("hex");
  fs.writeFileSync(note + ".draft", checksum + "\\n" + text, { mode: 0o600 });
  fs.renameSync(note + ".draft", note);
})().finally(() => process.exit());
`;

/** In Electron or a single executable, this process's program is the app, which must not run again. */
const isPlainNode = () => /^node(js)?(\.exe)?$/i.test(basename(process.execPath));

/** As `newSealer` would, but with the calls of Node that do not wait. */
function sealNow(keyConfig: Bytes, plain: Bytes): Buffer {
  const x = Buffer.from(publicKeyIn(keyConfig)).toString("base64url");
  const publicKey = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "X25519", x } });
  const own = generateKeyPairSync("x25519");
  const enc = own.publicKey.export({ format: "der", type: "spki" }).subarray(-32);
  const dh = diffieHellman({ privateKey: own.privateKey, publicKey });
  const { front, key, nonce } = keySchedule(keyConfig, [...enc], [...dh]);
  const cipher = createCipheriv("aes-128-gcm", Buffer.from(key), Buffer.from(nonce));
  const parts = [cipher.update(Buffer.from(plain)), cipher.final(), cipher.getAuthTag()];
  return Buffer.concat([Buffer.from(front), ...parts]);
}

/** The address, or for a relay the inner path, and the body. */
function requestOf(app: Loaded, url: string, upload: Upload): [string, Uint8Array] {
  if (app.relay) return [pathOf(app.name, upload), bodyOf(upload)];
  if (!app.shuffler) return [directUrl(url, app.name, upload), bodyOf(upload)];
  const { url: target, key, plain } = messagesOf(upload);
  return [target, Buffer.concat(plain.map((it) => sealNow(fromHex(key), it)))];
}

/**
 * Node keeps only its low descriptors from a child. One such as a shell's 63 or a script's lock
 * would stay open there, unless another file takes its number.
 */
function descriptors(input: number) {
  const open = (unless(["EACCES"], () => namesIn("/dev/fd")) ?? [])
    .map(Number)
    .filter((it) => it > 2 && it < 256);
  return times(Math.max(2, ...open) + 1, (it) => (!it || open.includes(it) ? input : "ignore"));
}

/** `note` is the file to append. If this fails, the uploads wait, and `lastError` says why. */
export function dispatch(app: Loaded, url: string, uploads: Upload[], note: string, time: number) {
  if (!isPlainNode()) return;
  try {
    const script = resolve(process.argv[1] ?? "main");
    const tunnels: Record<string, unknown> = {};
    const parcel = {
      relay: app.relay,
      main: unless(["ENOENT"], () => fs.realpathSync(script)) ?? script,
      state: join(dirname(note), "state.json"),
      off: offFile(app.name),
      note,
      time,
      uploads: uploads.map((it) => {
        const [target, body] = requestOf(app, url, it);
        const { origin } = new URL(app.relay?.url ?? target);
        try {
          tunnels[origin] = tunnelTo(origin);
        } catch (error) {
          tunnels[origin] = { unusable: (error as Error).message };
        }
        const attempt = { key: it.key, metric: it.metric, reports: it.reports.map(() => "") };
        return [attempt, target, Buffer.from(body).toString("base64")];
      }),
    };
    // A pipe might not take it all before this process is gone.
    fs.writeFileSync(`${note}.parcel`, JSON.stringify(parcel), { mode: 0o600 });
    const input = fs.openSync(`${note}.parcel`, "r");
    fs.unlinkSync(`${note}.parcel`);
    spawn(process.execPath, ["--eval", PROGRAM], {
      // It holds none of the app's pipes or folders, and loads none of its instruments.
      stdio: descriptors(input),
      cwd: parse(note).root,
      env: {
        ...process.env,
        NODE_OPTIONS: "",
        NODE_V8_COVERAGE: "",
        DENIABLE_TUNNELS: JSON.stringify(tunnels), // so that no proxy's password is on the disk
      },
      detached: true,
      windowsHide: true,
    })
      .on("error", () => {})
      .unref();
  } catch {}
}
