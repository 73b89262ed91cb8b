import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

const platform = ["AbortController", "AbortSignal", "Buffer", "Request", "Response", "URL", "console", "fetch", "performance", "process"];

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  { languageOptions: { globals: Object.fromEntries(platform.map((name) => [name, "readonly"])) } },
  {
    files: ["**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
);
