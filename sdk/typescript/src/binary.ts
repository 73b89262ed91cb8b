/** Runs the writ command. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, realpathSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import type * as api from "./api.js";
import { WritError } from "./errors.js";

/** The binary that this package carries, or else the one on PATH. */
export function findBinary(): string {
  const name = process.platform === "win32" ? "writ.exe" : "writ";
  // Not `new URL(...)`, which bundlers take for an asset to include.
  const carried = join(fileURLToPath(import.meta.url), "../../native");
  const folders = [carried, ...(process.env.PATH ?? "").split(delimiter).filter(Boolean)];
  // npm puts this package's own launcher on PATH under the same name.
  const isBinary = (path: string) => existsSync(path) && !path.includes(join("node_modules", ".bin")) && !realpathSync(path).endsWith(".js");
  const found = folders.map((folder) => join(folder, name)).find(isBinary);
  if (!found) throw new WritError("unavailable", "the writ command is not on PATH: install a package from `make dist`, or `go install ./cmd/writ`");
  return found;
}

/** Runs the command in this process's place, and exits as it does. */
export async function runBinary(args: string[], input?: string): Promise<never> {
  const child = spawn(findBinary(), args, { stdio: [input === undefined ? "inherit" : "pipe", "inherit", "inherit"] });
  child.stdin?.on("error", () => {}).end(input); // A command that stops reading says why itself.
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  const [code] = (await once(child, "exit")) as [number | null];
  process.exit(code ?? 1);
}

/** Gives the command's JSON output. Settings go in the environment, where other users cannot see them. */
export function command(args: string[], settings: Record<string, string>): Promise<unknown> {
  return new Promise((resolve, reject) => {
    execFile(findBinary(), [...args, "--json"], { env: { ...process.env, ...settings } }, (failed, stdout, stderr) => {
      try {
        const output = JSON.parse(stdout) as { error: Required<api.Failure> };
        if (failed) reject(new WritError(output.error.code, output.error.message));
        else resolve(output);
      } catch {
        reject(new WritError("invalid_request", (stderr || stdout || String(failed?.message)).trim()));
      }
    });
  });
}

/** Creates the application's and the tool host's credential for a day. Neither can approve. */
export async function agentTokens(settings: Record<string, string>): Promise<{ token: string; toolToken: string }> {
  const create = async (...role: string[]) =>
    ((await command(["credential", "create", "--name", "local-agent", "--ttl", "24h", ...role], settings)) as { token: string }).token;
  const [token, toolToken] = await Promise.all([create("--role", "app", "--tasks", "*"), create("--role", "tool", "--tools", "*")]);
  return { token, toolToken };
}
