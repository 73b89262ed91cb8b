import assert from "node:assert/strict";
import { test } from "node:test";
import { ExactNumber, decode, encode, inTypesOf } from "../dist/json.js";

function seeded(seed) {
  return (n) => (seed = (seed * 48271) % 2147483647) % n;
}

function randomJSON(below, depth) {
  const pick = (...choices) => choices[below(choices.length)];
  const digits = () => String(BigInt(Array.from({ length: 1 + below(25) }, () => below(10)).join("")));
  const three = (make) => [0, 1, 2].map(make).join(",");
  switch (below(depth > 0 ? 4 : 2)) {
    case 0:
      return pick("", "-") + digits() + pick("", `.${digits()}0`) + pick("", "e5", "E-07");
    case 1:
      return JSON.stringify(three(() => pick('"', "\\", "\n", "1.50", ":", "é", "😀", "$1")));
    case 2:
      return `[${three(() => randomJSON(below, depth - 1))}]`;
    default:
      return `{${three((n) => `"${["a", "__proto__", "1.50"][n]}":${randomJSON(below, depth - 1)}`)}}`;
  }
}

test("any JSON is written as it was read", () => {
  const below = seeded(1);
  for (const text of ["-0", ...Array.from({ length: 500 }, () => randomJSON(below, 3))]) assert.equal(encode(decode(text)), text);
});

test("damaged JSON is refused just when the built-in parser refuses it", () => {
  const below = seeded(2);
  const refuses = (parse, text) => {
    try {
      parse(text);
      return false;
    } catch {
      return true;
    }
  };
  for (let n = 0; n < 3000; n++) {
    const text = randomJSON(below, 2);
    const at = below(text.length);
    const damaged = text.slice(0, at) + ['"', "\\", "-", "0", ".", "e", ""][below(7)] + text.slice(at + 1);
    assert.equal(refuses(decode, damaged), refuses(JSON.parse, damaged), damaged);
  }
});

test("a changed argument has the type that was sent, and is never rounded", () => {
  const sent = { a: 80n, b: new ExactNumber("80.0"), c: 80, d: new Date(0) };
  const allowed = decode('{"a":9007199254740993,"b":50,"c":49.50,"d":"1970-01-01T00:00:00.000Z","e":[1e2]}');
  assert.deepEqual(inTypesOf(sent, allowed), { a: 9007199254740993n, b: new ExactNumber("50"), c: 49.5, d: sent.d, e: [100] });
  for (const text of ["0.1000000000000000000001", "9007199254740993", "1e400", "1e-400"]) {
    assert.throws(() => inTypesOf(1, decode(text)), /digits/);
  }
});
