// Scripted models. A script is a list of turns, and a turn a list of calls, each with an id, a tool and its args as text.
// Each maker loads only its own framework, and `told` has the results that the model last saw.

export const call = (id, tool, args = {}) => ({ id, tool, args: JSON.stringify(args) });

const nextTurn = (turns, told) => turns.find((turn) => !(turn[0].id in told)) ?? [];
const lastWords = (told) => Object.values(told).join("\n");

export function aiModel(turns) {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const model = {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "scripted",
    supportedUrls: {},
    told: {},
    async doGenerate({ prompt }) {
      const results = prompt.filter((message) => message.role === "tool").flatMap((message) => message.content);
      model.told = Object.fromEntries(results.map(({ toolCallId, output }) => [toolCallId, output.value ?? output.type]));
      const calls = nextTurn(turns, model.told).map((c) => ({ type: "tool-call", toolCallId: c.id, toolName: c.tool, input: c.args }));
      const content = calls.length > 0 ? calls : [{ type: "text", text: lastWords(model.told) }];
      return { content, usage, warnings: [], finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop" } };
    },
    async doStream(options) {
      const { content, finishReason } = await model.doGenerate(options);
      const calls = content.filter((part) => part.type === "tool-call");
      return { stream: globalThis.ReadableStream.from([...calls, { type: "finish", finishReason, usage }]) };
    },
  };
  return model;
}

export async function langChainModel(turns) {
  const { BaseChatModel } = await import("@langchain/core/language_models/chat_models");
  const { AIMessage } = await import("@langchain/core/messages");
  class Scripted extends BaseChatModel {
    told = {};
    _llmType() {
      return "scripted";
    }
    bindTools() {
      return this;
    }
    async _generate(messages) {
      this.told = Object.fromEntries(messages.filter((m) => m.type === "tool").map((m) => [m.tool_call_id, m.text]));
      const calls = nextTurn(turns, this.told).map((c) => ({ type: "tool_call", id: c.id, name: c.tool, args: JSON.parse(c.args) }));
      return { generations: [{ text: "", message: new AIMessage({ content: calls.length > 0 ? "" : lastWords(this.told), tool_calls: calls }) }] };
    }
  }
  return new Scripted({});
}

export async function openAIModel(turns) {
  const { Usage } = await import("@openai/agents");
  const model = {
    told: {},
    async getResponse({ input }) {
      const results = typeof input === "string" ? [] : input.filter((item) => item.type === "function_call_result");
      model.told = Object.fromEntries(results.map(({ callId, output }) => [callId, output.text ?? output]));
      const calls = nextTurn(turns, model.told).map((c) => ({ type: "function_call", callId: c.id, name: c.tool, arguments: c.args }));
      const answer = { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text: lastWords(model.told) }] };
      return { usage: new Usage(), output: calls.length > 0 ? calls : [answer] };
    },
  };
  return model;
}
