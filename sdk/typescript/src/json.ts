/** JSON in which no number loses a digit. */
import { randomUUID } from "node:crypto";
import { WritError } from "./errors.js";

const numberSyntax = /^(-?)(0|[1-9]\d*)(?:\.(\d+))?(?:[eE]([+-]?\d+))?$/;

/** A JSON number, as it is written. */
export class ExactNumber {
  constructor(readonly text: string) {
    if (!numberSyntax.test(text)) throw new TypeError("an ExactNumber takes a number as JSON writes it");
  }

  toString(): string {
    return this.text;
  }

  /** The double that is written with the same value, if there is one. */
  toNumber(): number | undefined {
    const rounded = Number(this.text);
    return isExact(rounded) && valueOf(String(rounded)) === valueOf(this.text) ? rounded : undefined;
  }
}

/** Past 2^53, a double may be what is left of another integer. */
function isExact(value: number): boolean {
  return Math.abs(value) <= Number.MAX_SAFE_INTEGER;
}

/** One spelling for all the ways to write a value. */
function valueOf(text: string): string {
  const [, sign = "", whole = "", fraction = "", exponent = "0"] = numberSyntax.exec(text) ?? [];
  const digits = (whole + fraction).replace(/^0+/, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return end === 0 ? "0" : `${sign}${digits.slice(0, end)}e${Number(exponent) - fraction.length + digits.length - end}`;
}

// The built-in parser and writer know only doubles. Other numbers pass through them in a string that no input can guess.
const mark = randomUUID();
const marked = new RegExp(`"${mark}([^"]+)"`, "g");
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

export function tooManyDigits(): WritError {
  return new WritError("invalid_request", "a number has more digits than the tool can take");
}

function simplify(_key: string, value: unknown): unknown {
  if (typeof value === "bigint" || value instanceof ExactNumber) return mark + value.toString();
  if (typeof value === "number" && !isExact(value)) throw tooManyDigits();
  // These would be written as {} or left out, and so reach the tool unchecked.
  const opaque = typeof value === "object" && value !== null && !Array.isArray(value) && !isObject(value);
  if (opaque || typeof value === "function" || typeof value === "symbol") {
    throw new WritError("invalid_request", `a value of the type ${Object.prototype.toString.call(value).slice(8, -1)} has no JSON form`);
  }
  return value;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]" && !(value instanceof ExactNumber);
}

/** Throws invalid_request for what JSON cannot hold. */
export function encode(value: unknown): string {
  try {
    return JSON.stringify(value, simplify).replace(marked, "$1");
  } catch (cause) {
    throw cause instanceof WritError ? cause : new WritError("invalid_request", "a value has no JSON form", { cause });
  }
}

/** A number becomes an ExactNumber unless a double is written just like it. */
export function decode(text: string): unknown {
  const plain: unknown = JSON.parse(text); // First, so that the scan sees only valid JSON.
  const keep = (token: string) => token[0] === '"' || (String(Number(token)) === token && isExact(Number(token)));
  const escaped = text.replace(stringOrNumber, (token) => (keep(token) ? token : `"${mark}${token}"`));
  if (escaped.length === text.length) return plain;
  return JSON.parse(escaped, (_key, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? new ExactNumber(value.slice(mark.length)) : value,
  );
}

/** Writes decoded JSON as a call token's digest reads it, with keys sorted by code point. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!isObject(value)) return value instanceof ExactNumber ? value.text : JSON.stringify(value);
  const keys = Object.keys(value).sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join(",")}}`;
}

/** How many members all the objects in a valid JSON text have, with repeated keys counted. */
export function countMembers(text: string): number {
  return text.replace(stringOrNumber, "").split(":").length - 1;
}

/** Gives decoded JSON the types of the value that was sent in its place. Throws invalid_request if that would change it. */
export function inTypesOf(sent: unknown, value: unknown): unknown {
  // Text and plain objects are rebuilt below for less than it costs to compare them.
  const plain = typeof sent === "string" || (isObject(sent) && Object.getPrototypeOf(sent) === Object.prototype);
  if (sent !== undefined && !plain && encode(sent) === encode(value)) return sent;
  if (Array.isArray(value)) return value.map((item, i) => inTypesOf(Array.isArray(sent) ? sent[i] : undefined, item));
  if (isObject(value)) {
    const member = (key: string) => (isObject(sent) && Object.hasOwn(sent, key) ? sent[key] : undefined);
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inTypesOf(member(key), item)]));
  }
  if (typeof value !== "number" && !(value instanceof ExactNumber)) return value;
  const text = value.toString();
  if (sent instanceof ExactNumber) return new ExactNumber(text);
  if (typeof sent === "bigint" && /^-?\d+$/.test(text)) return BigInt(text);
  const number = new ExactNumber(text).toNumber();
  if (number === undefined) throw tooManyDigits();
  return number;
}
