#!/usr/bin/env node
import { runBinary } from "../dist/binary.js";

await runBinary(process.argv.slice(2));
