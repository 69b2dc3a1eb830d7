// Writes to 2,000 fresh pages from optimised code, at a step that the test controls.
const fs = require("fs");

function fillPages(bytes, count) {
    for (let page = 0; page < count; page++)
        bytes[page * 4096] = 1;
}

function step(line) {
    fs.writeSync(1, line + "\n");
    fs.readSync(0, Buffer.alloc(1));
}

const warm = new Uint8Array(16 * 4096);
%NeverOptimizeFunction(step);
%PrepareFunctionForOptimization(fillPages);
fillPages(warm, 16);
fillPages(warm, 16);
%OptimizeFunctionOnNextCall(fillPages);
fillPages(warm, 16);
const fresh = new Uint8Array(10000 * 4096);
step("ready");
fillPages(fresh.subarray(4096), 2000);
step("filled");
