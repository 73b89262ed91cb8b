// A program with one tool of each kind, to draft a policy from.
import { tool as langChainTool } from "@langchain/core/tools";
import { tool as openAITool } from "@openai/agents";
import { tool as aiTool } from "ai";
import { guard } from "writ-guard";
import { tools as shop } from "./shop.js";

const [getOrder, search, pay, refund] = shop;

export const tools = {
  get_order: aiTool({ inputSchema: getOrder.schema, execute: getOrder.run }),
  search: langChainTool(search.run, search),
  pay: guard("pay", pay.run),
  refund: openAITool({ name: "refund", description: "Refund an order", parameters: refund.schema, execute: refund.run }),
};
