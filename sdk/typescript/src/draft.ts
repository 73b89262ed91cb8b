/** The writ-draft command: drafts a policy from a program's own tools, through `writ policy import`. */
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { runBinary } from "./binary.js";
import { isObject } from "./json.js";
import { toolName } from "./wrapper.js";

const usage = `Usage: writ-draft FILE[:EXPORT] [flags of "writ policy import"]

Imports FILE and drafts a policy from its export, "tools" by default: a list or an object of tools, or an agent that has one.
For a TypeScript file, set NODE_OPTIONS="--import tsx".`;

interface Described {
  name: string;
  description?: unknown;
  inputSchema: unknown;
}

export async function main([target, ...flags]: string[]): Promise<void> {
  if (!target || target.startsWith("-")) {
    console.error(usage);
    process.exit(target === "--help" || target === "-h" ? 0 : 2);
  }
  try {
    const [, file = target, name = "tools"] = /^(.+):(\w+)$/.exec(target) ?? [];
    const exported = ((await import(pathToFileURL(resolve(file)).href)) as Record<string, unknown>)[name];
    if (typeof exported !== "object" || exported === null) throw new Error(`${file} exports no list or object named ${name}`);
    const tools = "tools" in exported ? (exported.tools as object) : exported;
    const described = await Promise.all(Object.entries(tools).map(([key, tool]) => describe(key, tool)));
    await runBinary(["policy", "import", "-", ...flags], JSON.stringify({ tools: described }));
  } catch (error) {
    console.error(`writ-draft: ${error instanceof Error ? error.message : String(error)}`);
    process.exit(1);
  }
}

/** A framework is imported only for a tool of its own, since the others may not be installed. */
async function describe(key: string, tool: unknown): Promise<Described> {
  if (typeof tool === "function" && toolName in tool) return { name: String(tool[toolName]), inputSchema: { type: "object", additionalProperties: true } };
  if (isObject(tool)) {
    const { description } = tool;
    if ("inputSchema" in tool) {
      const { asSchema } = await import("ai");
      return { name: key, description, inputSchema: await asSchema(tool.inputSchema as never).jsonSchema };
    }
    if ("parameters" in tool) return { name: String(tool.name), description, inputSchema: tool.parameters };
    if ("schema" in tool) {
      const { toJsonSchema } = await import("@langchain/core/utils/json_schema");
      return { name: String(tool.name), description, inputSchema: toJsonSchema(tool.schema as never) };
    }
  }
  throw new Error(`the item ${key} is no tool of the AI SDK, LangChain or the OpenAI Agents SDK, and no guarded function`);
}
