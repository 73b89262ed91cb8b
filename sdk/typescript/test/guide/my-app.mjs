// What the guide's examples import from the reader's own program.
import { MemorySaver } from "@langchain/langgraph";
import { tool as openAITool } from "@openai/agents";
import { tool as aiTool } from "ai";
import { tool as langChainTool } from "langchain";
import { z } from "zod";
import * as models from "./models.mjs";

const name = "refund_order";
const schema = z.object({ order_id: z.string(), amount: z.number() });
const execute = ({ amount }) => `Refunded ${amount}.`;
const script = [[models.call("c1", name, { order_id: "9821", amount: 49.9 })]];

export const aiModel = models.aiModel(script);
export const aiTools = { [name]: aiTool({ inputSchema: schema, execute }) };
export const langChainModel = await models.langChainModel(script);
export const langChainTools = [langChainTool(execute, { name, schema })];
export const checkpointer = new MemorySaver();
export const openAIModel = await models.openAIModel(script);
export const openAITools = [openAITool({ name, description: name, parameters: schema, execute })];
