/** The proxy that HTTPS goes through in Node. No message quotes the setting, which may hold a password. */

import type { RequestOptions } from "node:http";

const variable = (name: string) =>
  (process.env[name] ?? process.env[name.toUpperCase()] ?? "").trim();

/** A name in `no_proxy` also covers the names below it. */
const isExempt = (...forms: string[]) =>
  variable("no_proxy")
    .toLowerCase()
    .split(/[\s,]+/)
    .map((name) => name.replace(/^\*?\./, ""))
    .some((name) => name === "*" || forms.some((it) => name && `.${it}`.endsWith(`.${name}`)));

/** As one character for each byte, since an escape need not be UTF-8. */
const decoded = (text: string) =>
  Buffer.from(text)
    .toString("latin1")
    .replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number(`0x${hex}`)));

const unbracketed = (hostname: string) => hostname.replace(/^\[|]$/g, "");

/** The request that asks `https_proxy` for a tunnel to this address, unless it is reached directly. */
export function tunnelTo(url: string): RequestOptions | undefined {
  const { protocol, hostname, port } = new URL(url);
  const [setting, path] = [variable("https_proxy"), `${hostname}:${port || 443}`];
  if (protocol !== "https:" || !setting || isExempt(hostname, unbracketed(hostname), path)) return;
  // By hand, since people do not escape the brackets, slashes and at signs in a password.
  const [, scheme = "http", credentials = "", host, proxyPort = 443] =
    /^(?:(\w+):\/\/)?(?:(.*)@)?([\w.-]+|\[[\da-f:.]+])(?::(\d+))?\/*$/i.exec(setting) ?? [];
  if (!host || scheme.toLowerCase() !== "http")
    throw Error("the proxy in https_proxy must look like http://[user:password@]host:port");
  const headers: Record<string, string> = { Host: path };
  if (credentials.includes(":"))
    headers["Proxy-Authorization"] = `Basic ${btoa(decoded(credentials))}`;
  return { method: "CONNECT", host: unbracketed(host), port: proxyPort, path, headers };
}
