/** Runs a real writ inside a test. */
import { spawn, type ChildProcess } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import * as api from "./api.js";
import { agentTokens, command, findBinary } from "./binary.js";
import { Writ, person, type Person } from "./client.js";
import type { Approval } from "./errors.js";

/** One scope of a running writ. */
export interface TestServer {
  url: string;
  scope: api.Scope;
  /** For the code under test. It cannot approve. */
  writ: Writ;
  /** Calls any operation. */
  admin: Writ;
  /** The variables that give another process the same access as `writ`. */
  env: Record<string, string>;
  approve(approval: Approval, approver: Person): Promise<void>;
  reject(approval: Approval, approver: Person): Promise<void>;
  stop(): Promise<void>;
}

interface Running {
  url: string;
  token: string;
  stop: () => Promise<void>;
}

/**
 * Starts a writ and activates a policy folder. Where WRIT_TEST_SERVER and WRIT_TEST_TOKEN give the URL and the all-scope
 * admin's token of a running writ, it uses that one instead. Either way each call has a scope of its own.
 */
export async function startServer(policy: string): Promise<TestServer> {
  const { WRIT_TEST_SERVER: given, WRIT_TEST_TOKEN: givenToken } = process.env;
  if (!given !== !givenToken) throw new Error("set both WRIT_TEST_SERVER and WRIT_TEST_TOKEN, or neither");
  const { url, token, stop } = given && givenToken ? { url: given, token: givenToken, stop: () => Promise.resolve() } : await launch();
  const scope = `test-${randomBytes(6).toString("hex")}/test`;
  try {
    const asAdmin = { WRIT_SERVER: url, WRIT_TOKEN: token, WRIT_SCOPE: scope };
    await command(["policy", "push", policy], asAdmin);
    const tokens = await agentTokens(asAdmin);
    const admin = new Writ({ server: url, token, toolToken: token, scope });
    const answer = (approval: Approval, approver: Person) => ({ approval_id: approval.id, approver: person(approver) });
    return {
      url,
      scope,
      admin,
      stop,
      writ: new Writ({ server: url, scope, ...tokens }),
      env: { ...asAdmin, WRIT_TOKEN: tokens.token, WRIT_TOOL_TOKEN: tokens.toolToken },
      approve: async (approval, approver) => void (await admin.send(api.approvalApprove, answer(approval, approver))),
      reject: async (approval, approver) => void (await admin.send(api.approvalReject, answer(approval, approver))),
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function launch(): Promise<Running> {
  const binary = findBinary();
  const data = await mkdtemp(join(tmpdir(), "writ-test-"));
  // The developer's own settings could point the server at a real database.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("WRIT_")));
  const args = ["up", "--data", data, "--http", "127.0.0.1:0", "--nats", "127.0.0.1:0", "--json", "--log-level", "warn"];
  const child = spawn(binary, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const kill = () => child.kill();
  process.on("exit", kill);
  const stop = async () => {
    process.off("exit", kill);
    kill();
    await exited;
    await rm(data, { recursive: true, force: true });
  };
  try {
    await announcement(child);
    const address = JSON.parse(await readFile(join(data, "server.json"), "utf8")) as { http: string };
    return { url: address.http, token: (await readFile(join(data, "admin.token"), "utf8")).trim(), stop };
  } catch (cause) {
    await stop();
    throw new Error("writ did not start", { cause });
  }
}

/** The server prints when it is ready, and closes its output if it fails. */
async function announcement({ stdout }: ChildProcess): Promise<void> {
  if (stdout) await createInterface({ input: stdout })[Symbol.asyncIterator]().next();
}
