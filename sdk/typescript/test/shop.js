// The tools of ../../testdata/policy. Each records its run, and returns that record.
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { NotReached } from "writ-guard";
import { z } from "zod";

export const policy = fileURLToPath(new URL("../../testdata/policy", import.meta.url));
export const ran = [];

function record(tool, args) {
  const given = Object.keys(args).filter((name) => args[name] != null);
  const line = `${tool} ${JSON.stringify(args, given.sort())}`;
  ran.push(line);
  return `ran ${line}`;
}

const payment = z.object({ order_id: z.string(), amount: z.number() });

export const tools = [
  {
    name: "get_order",
    schema: z.object({ order_id: z.string(), ending: z.string().optional() }),
    async run(args) {
      if (args.ending === "slow") await sleep(200);
      const result = record("get_order", args);
      if (args.ending === "not_reached") throw new NotReached();
      if (args.ending === "timeout") throw Object.assign(new Error("late"), { name: "TimeoutError" });
      if (args.ending === "fail") throw new Error("no such order");
      return result;
    },
  },
  { name: "search", schema: z.object({ limit: z.int().default(100), price: z.number().optional() }), run: (args) => record("search", args) },
  { name: "pay", schema: payment, run: (args) => record("pay", args) },
  { name: "refund", schema: payment, run: (args) => record("refund", args) },
];

export function labels(_tool, { order_id }) {
  return order_id ? { [`order:${order_id}`]: `Order no. ${order_id}` } : undefined;
}
