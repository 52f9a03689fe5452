import { HTML } from "../../argo/notifications/escape.ts";
import type { ServiceOptions } from "../../argo/notifications/services.ts";
import { raceAbort } from "../../core/abort.ts";
import { FairleadError, getMessage } from "../../core/errors.ts";
import { getNumber, getText } from "../../core/json.ts";
import { OutageError } from "../errors.ts";
import { REQUEST_TIMEOUT } from "../http.ts";
import type { SendContext, ServiceDriver } from "./driver.ts";

const IMPLICIT_TLS_PORT = 465;
const LOOPBACK = /^(?:localhost|127(?:\.\d+){3}|::1)$/;

async function sendMail(
  options: ServiceOptions<"email">,
  mail: object,
  { config, signal }: SendContext,
): Promise<void> {
  const { createTransport } = await import("nodemailer");
  const { host, port, username: user, password: pass, insecure_skip_verify: insecure } = options;
  const transport = createTransport({
    host,
    port,
    secure: port === IMPLICIT_TLS_PORT,
    auth: user ? { user, pass } : undefined,
    // A password does not cross a network in the clear.
    requireTLS: Boolean(user) && !insecure && !LOOPBACK.test(host),
    tls: { rejectUnauthorized: !insecure, ca: getText(config.authorities, host) },
    ...{ connectionTimeout: REQUEST_TIMEOUT, greetingTimeout: REQUEST_TIMEOUT, socketTimeout: REQUEST_TIMEOUT },
    ...{ disableFileAccess: true, disableUrlAccess: true },
  });
  try {
    await raceAbort(transport.sendMail(mail), signal);
  } catch (error) {
    signal.throwIfAborted();
    const message = `The mail server ${host} did not take it: ${getMessage(error).split("\n")[0]?.slice(0, 200)}.`;
    const code = getNumber(error, "responseCode");
    // 535 refuses the login, and so every message.
    const isFinal = code === undefined ? getText(error, "code") === "EENVELOPE" : code >= 500 && code !== 535;
    throw isFinal ? new FairleadError("failed", message) : new OutageError(message);
  } finally {
    transport.close();
  }
}

export const prepareEmail: ServiceDriver<"email"> = ({ options }, content) => {
  const isHtml = options.html && !content.isBuiltIn;
  const own = content.render(["email", "subject"]).replace(/\s+/g, " ").trim();
  const others = content.summary.applications.length - 1;
  const mail = {
    from: options.from,
    to: content.recipient,
    subject: own ? own + (others > 0 ? ` (and ${others} more)` : "") : content.summary.title,
    [isHtml ? "html" : "text"]: content.renderText(isHtml ? HTML : {}, ["email", "body"]),
  };
  return { payload: mail, send: (context) => sendMail(options, mail, context) };
};
