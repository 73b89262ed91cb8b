// Usage: node validate.js OPENAPI ASYNCAPI
import { readFileSync } from "node:fs";
import { Parser } from "@asyncapi/parser";
import { Validator } from "@seriousme/openapi-schema-validator";

const [openapi, asyncapi] = process.argv.slice(2).map((path) => readFileSync(path, "utf8"));
const http = await new Validator().validate(JSON.parse(openapi));
const errorOrWarning = (diagnostic) => diagnostic.severity <= 1 && !/^asyncapi-(id|info-contact|servers)$/.test(diagnostic.code);
const bus = (await new Parser().validate(asyncapi)).filter(errorOrWarning);
console.log(JSON.stringify({ openapi: http.errors ?? [], asyncapi: bus }));
