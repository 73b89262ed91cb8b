import { isObject } from "./json.js";
import type { Args } from "./task.js";

/** Adds the defaults of a tool's JSON Schema, so that writ checks what the tool will get. */
export function withDefaults(args: Args, schema: unknown): Args {
  const properties = isObject(schema) && isObject(schema.properties) ? schema.properties : {};
  const defaults = Object.entries(properties).flatMap(([name, property]) =>
    isObject(property) && property.default != null && !Object.hasOwn(args, name) ? [[name, property.default] as const] : [],
  );
  return { ...args, ...Object.fromEntries(defaults) };
}
