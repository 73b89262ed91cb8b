#!/usr/bin/env node
import { main } from "../dist/draft.js";

await main(process.argv.slice(2));
